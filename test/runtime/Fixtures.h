// Builds the artifacts that the tests run, around the kernels of Kernels.c.

#pragma once

#include "compiler/package/ArtifactWriter.h"
#include "runtime/include/corbel.hpp"

#include <filesystem>
#include <gmock/gmock.h>
#include <random>

namespace corbel::test {

using artifact::BufferKind;
using artifact::ElementType;
using artifact::ShapeOp;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

std::string readFile(const std::string &path);
void writeFile(const std::string &path, std::string_view content);

template <typename T> std::span<const std::byte> bytesOf(const T &values) {
  return std::as_bytes(std::span(values));
}

template <typename T> std::string stringOf(const std::vector<T> &values) {
  return {reinterpret_cast<const char *>(values.data()), values.size() * sizeof(T)};
}

inline std::mt19937 seededRandom() {
  return std::mt19937(1); // NOLINT(bugprone-random-generator-seed): a failure must repeat.
}

std::vector<float> floatsOf(const corbel_tensor &tensor);

/// Matches a function that throws this status, with this text in its message.
template <typename Thrown = Exception> auto fails(corbel_status status, const std::string &text) {
  return testing::Throws<Thrown>(AllOf(testing::Field(&Thrown::status, status),
                                       testing::Property(&Thrown::what, HasSubstr(text))));
}

/// An artifact with one entry point and one CPU variant. Methods return indices.
class ModelBuilder {
public:
  explicit ModelBuilder(std::string path, const char *kernels = TEST_KERNELS);

  uint32_t constant(int64_t value);
  uint32_t symbol(const std::string &name);
  uint32_t apply(ShapeOp op, uint32_t lhs, uint32_t rhs);
  void require(uint32_t value, const std::string &message);

  uint32_t input(const std::string &name, ElementType type, std::vector<uint32_t> dims);
  uint32_t output(const std::string &name, ElementType type, std::vector<uint32_t> dims);
  uint32_t weight(const std::vector<float> &values);
  uint32_t temporary(uint32_t bytes);

  artifact::LaunchT &launch(const std::string &kernel, std::vector<uint32_t> buffers,
                            std::vector<uint32_t> sizes, uint32_t grid);
  artifact::CopyT &copy(uint32_t source, uint32_t destination, uint32_t bytes);

  /// Appends a step of any kind.
  template <typename Action> Action &add(Action action) {
    auto &step = plan.steps.emplace_back(std::make_unique<artifact::StepT>());
    step->action.Set(std::move(action));
    return *static_cast<Action *>(step->action.value);
  }

  /// x [batch, 4] -> y = (x + 1 + 1) * [1, 2, 3, 4], through two temporaries.
  ModelBuilder &addAffine();
  /// ids int64 [count] -> values = [10, 20, 30][ids].
  ModelBuilder &addLookup();
  /// trips int64 [] -> [2, 4, 6, ...], to which each iteration of a loop appends one element.
  ModelBuilder &addCountingLoop();

  /// A copy of the first variant.
  artifact::VariantT &addVariant(const std::string &target, std::vector<std::string> features);

  /// Returns the path.
  std::string finish();

  std::string path;
  ArtifactWriter writer;
  artifact::ArtifactT table;
  artifact::EntryPointT &entry;
  artifact::VariantT &variant;
  artifact::PlanT &plan;

private:
  uint32_t addBuffer(const artifact::BufferT &buffer);
};

using Arguments = std::vector<std::string>;

struct Outcome {
  /// Negative for a signal.
  int status;
  std::string out, err;
};

/// Gives each test a directory of its own.
class TestWithFiles : public testing::Test {
protected:
  TestWithFiles();
  ~TestWithFiles() override { std::filesystem::remove_all(directory); }

  std::string pathOf(const std::string &name) const { return directory / name; }
  std::string affine() const { return ModelBuilder(pathOf("affine.corbel")).addAffine().finish(); }
  std::string lookup() const { return ModelBuilder(pathOf("lookup.corbel")).addLookup().finish(); }

  /// Writes a file and returns its path.
  std::string file(const std::string &name, std::string_view content) const {
    writeFile(pathOf(name), content);
    return pathOf(name);
  }

  /// Runs a program in the directory.
  Outcome execute(Arguments arguments) const;

  std::filesystem::path directory;
};

/// A .npy file with this header text.
std::string npy(std::string_view header, std::string_view data, char version = 1);
std::string npy(const std::string &dtype, const std::string &shape, std::string_view data);

struct ZipOptions {
  bool deflate = false, zip64 = false;
};
std::string zip(const std::vector<std::pair<std::string, std::string>> &members, ZipOptions = {});

} // namespace corbel::test
