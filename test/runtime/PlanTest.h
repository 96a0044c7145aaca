// The fixture of PlanTest.cpp. A program instantiates it for the drivers that it tests.

#pragma once

#include "test/runtime/Fixtures.h"

namespace corbel::test {

struct Setting {
  const char *device, *target;
  /// The file with the code of Kernels.c, or of its like.
  const char *kernels;
  const char *allocationLimit = "";
};

class Plans : public TestWithFiles, public testing::WithParamInterface<Setting> {
protected:
  Plans() {
    setenv("CORBEL_CACHE_DIR", "", /*replace=*/1);
    setenv("CORBEL_ALLOCATION_LIMIT", GetParam().allocationLimit, /*replace=*/1);
    b.variant.driver = GetParam().device;
    b.variant.target = GetParam().target;
  }
  ~Plans() override { unsetenv("CORBEL_ALLOCATION_LIMIT"); }

  Session start(uint64_t flags = 0) {
    return Session(Model(b.finish(), {.device = GetParam().device}),
                   {.threads = 2, .flags = flags});
  }

  /// Sets input 0, an int64 scalar, and runs.
  void run(Session &session, int64_t value) {
    scalar = {value};
    session.setInput(0, CORBEL_INT64, {}, bytesOf(scalar));
    session.run();
  }

  /// Passes each tensor of a new input on to a new output.
  void passThrough(ElementType type, artifact::Role role, const std::vector<uint32_t> &dims,
                   int64_t size) {
    uint32_t bytes = b.constant(size);
    for (uint32_t dim : dims)
      bytes = b.apply(ShapeOp::Mul, bytes, dim);
    uint32_t input = b.input("x", type, dims);
    b.copy(input, b.output("y", type, dims), bytes);
    b.entry.inputs.back()->role = b.entry.outputs.back()->role = role;
  }

  ModelBuilder b{pathOf("m"), GetParam().kernels};
  uint32_t zero = b.constant(0), one = b.constant(1), four = b.constant(4);
  std::array<int64_t, 1> scalar{};
};

inline std::string nameOfSetting(const testing::TestParamInfo<Setting> &info) {
  return info.param.device + std::string(info.param.allocationLimit);
}

} // namespace corbel::test
