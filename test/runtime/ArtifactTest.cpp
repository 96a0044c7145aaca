// Writing artifacts, and loading good and damaged ones.

#include "runtime/artifact/ArtifactFile.h"
#include "test/runtime/Fixtures.h"

#include <csignal>
#include <cstring>
#include <sys/resource.h>

namespace corbel::test {
namespace {

namespace fs = std::filesystem;
using artifact::ArtifactFile;
using artifact::Extent;
using artifact::Header;

using Writer = TestWithFiles;

TEST_F(Writer, AlignsWeightsAndStoresEachOnce) {
  ModelBuilder builder(pathOf("m"));
  auto add = [&](std::string_view text) { return builder.writer.addWeight(bytesOf(text)); };
  Extent first = add("first");
  Extent second = add("second");
  builder.writer.addCode(bytesOf("between"));
  Extent third = add("third");
  EXPECT_EQ(first.offset() % 4096, 0U);
  EXPECT_EQ(second.offset(), first.offset() + 64);
  EXPECT_EQ(third.offset() % 4096, 0U);
  EXPECT_EQ(add("second").offset(), second.offset());
  builder.weight({});

  ArtifactFile file(builder.finish(), true);
  EXPECT_EQ(file.table().sections.size(), 4U);
  EXPECT_TRUE(std::ranges::equal(file.bytes(third), bytesOf(std::string_view("third"))));
}

TEST_F(Writer, GivesTheSameBytesEachTime) {
  std::string first = readFile(affine());
  EXPECT_EQ(readFile(affine()), first);
}

TEST_F(Writer, LeavesTheOldFileUnlessItSucceeds) {
  std::string path = file("m", "old");
  ModelBuilder(path).addAffine();
  EXPECT_EQ(readFile(path), "old");

  ModelBuilder invalid(path);
  invalid.addAffine().variant.kernels.clear();
  EXPECT_FALSE(invalid.writer.finish(invalid.table));
  EXPECT_THAT(invalid.writer.error(), HasSubstr("invalid artifact: there is no kernel 0"));
  EXPECT_EQ(readFile(path), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(directory), {}), 1);
}

TEST_F(Writer, ReportsAFailedWrite) {
  std::string path = file("m", "old");
  auto writeTooMuch = [&] {
    std::signal(SIGXFSZ, SIG_IGN);
    rlimit limit = {1 << 16, 1 << 16};
    setrlimit(RLIMIT_FSIZE, &limit);
    ModelBuilder builder(path);
    builder.weight(std::vector<float>(1 << 16));
    bool succeeded = builder.writer.finish(builder.table);
    std::cerr << builder.writer.error();
    _exit(succeeded ? 0 : 1);
  };
  EXPECT_EXIT(writeTooMuch(), testing::ExitedWithCode(1), "cannot write .*File too large");
  EXPECT_EQ(readFile(path), "old");
}

TEST_F(Writer, ReportsABadPathAtOnce) {
  EXPECT_THAT(ArtifactWriter(pathOf("no/m")).error(), HasSubstr("No such file or directory"));
  EXPECT_THAT(ArtifactWriter(directory).error(), HasSubstr("Is a directory"));
}

TEST_F(Writer, WritesThroughLinksAndKeepsPermissions) {
  fs::permissions(file("target", "old"), fs::perms::owner_all);
  fs::create_symlink("target", pathOf("link"));
  ModelBuilder(pathOf("link")).addAffine().finish();
  EXPECT_TRUE(fs::is_symlink(pathOf("link")));
  EXPECT_EQ(readFile(pathOf("target")), readFile(affine()));
  EXPECT_EQ(fs::status(pathOf("target")).permissions(), fs::perms::owner_all);
}

TEST_F(Writer, WritesIntoAPipe) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  platform::Descriptor reading(ends[0]);
  {
    platform::Descriptor writing(ends[1]);
    ModelBuilder(writing.path()).addAffine().finish(); // It fits in the pipe's buffer.
  }
  EXPECT_EQ(readFile(reading.path()), readFile(affine()));
}

TEST_F(Writer, RefusesEveryBadIndex) {
  using Damage = void (*)(ModelBuilder &);
  static constexpr auto launch = [](ModelBuilder &b) { return b.plan.steps[0]->action.AsLaunch(); };
  const std::vector<std::pair<const char *, Damage>> cases = {
      {"no section 9", [](auto &b) { b.variant.code = 9; }},
      {"not a code section", [](auto &b) { b.variant.code = 1; }},
      {"one plan for each", [](auto &b) { b.variant.plans.clear(); }},
      {"no variant", [](auto &b) { b.table.variants.clear(); }},
      {"no buffer 99", [](auto &b) { launch(b)->buffers[0] = 99; }},
      {"no shape value 99", [](auto &b) { launch(b)->sizes[0] = 99; }},
      {"no shape value 99", [](auto &b) { launch(b)->grid = 99; }},
      {"no shape value 99", [](auto &b) { b.temporary(99); }},
      {"no shape value 99", [](auto &b) { b.require(99, ""); }},
      {"no shape value 99", [](auto &b) { b.entry.outputs[0]->dims[0] = 99; }},
      {"used before", [](auto &b) { b.apply(ShapeOp::Add, 0, 99); }},
      {"no symbol 0", [](auto &b) { b.entry.symbols.clear(); }},
      {"not a dimension", [](auto &b) { b.symbol("free"); }},
      {"is negative", [](auto &b) { b.input("z", ElementType::Bool, {b.constant(-1)}); }},
      {"element type", [](auto &b) { b.input("z", ElementType::Undefined, {}); }},
      {"no input 1", [](auto &b) { b.plan.buffers[0]->index = 1; }},
      {"no output 1", [](auto &b) { b.plan.buffers[1]->index = 1; }},
      {"outside the weights", [](auto &b) { b.plan.buffers[4]->extent = {4096, 16}; }},
      {"outside the weights",
       [](auto &b) { b.plan.buffers[4]->extent = {b.plan.buffers[4]->extent.offset(), ~0ULL}; }},
      {"writes to an input", [](auto &b) { b.copy(1, 0, 0); }},
      {"step is of an unknown kind", [](auto &b) { b.plan.steps[0]->action.Reset(); }},
  };
  for (const auto &[message, damage] : cases) {
    ModelBuilder builder(pathOf("m"));
    damage(builder.addAffine());
    EXPECT_FALSE(builder.writer.finish(builder.table));
    EXPECT_THAT(builder.writer.error(), HasSubstr(message));
  }
}

TEST_F(Writer, RefusesEveryBadStepAndPort) {
  using namespace artifact;
  using Damage = void (*)(ModelBuilder &);
  const std::vector<std::pair<const char *, Damage>> cases = {
      {"no buffer 99", [](auto &b) { b.add(ReadT{.buffer = 99}); }},
      {"no symbol 9", [](auto &b) { b.add(ReadT{.symbols = {9}}); }},
      {"no shape value 99", [](auto &b) { b.add(RequirementT{.value = 99}); }},
      {"no shape value 99", [](auto &b) { b.add(JumpT{.condition = 99}); }},
      {"no shape value 99", [](auto &b) { b.copy(0, 1, 0).offset = 99; }},
      {"no shape value 99", [](auto &b) { b.add(MoveT{.symbols = {1}, .values = {99}}); }},
      {"leaves the plan", [](auto &b) { b.add(JumpT{.target = 99}); }},
      {"middle of a loop", [](auto &b) { b.add(JumpT{.target = 5}); }},
      {"differ in length", [](auto &b) { b.add(MoveT{.sources = {0}}); }},
      {"twice", [](auto &b) { b.add(MoveT{.sources = {0, 0}, .destinations = {1, 2}}); }},
      {"only a temporary", [](auto &b) { b.add(MoveT{.sources = {6}, .destinations = {1}}); }},
      {"not a dimension of an output", [](auto &b) { b.add(HostT()).symbols = {1}; }},
      {"symbol of an input", [](auto &b) { b.input("z", ElementType::Bool, {0}); }},
      {"no input binds", [](auto &b) { b.require(0, ""); }},
      {"no input binds", [](auto &b) { b.input("z", ElementType::Bool, {5}); }},
      {"not one bool", [](auto &b) { b.entry.inputs[0]->role = Role::Presence; }},
      {"one value", [](auto &b) { b.entry.outputs[0]->role = Role::Elements; }},
      {"first string", [](auto &b) { b.entry.strings = {"a"}; }},
      {"the same", [](auto &b) { b.entry.strings = {"", "a", "a"}; }},
  };
  for (const auto &[message, damage] : cases) {
    ModelBuilder builder(pathOf("m"));
    damage(builder.addCountingLoop());
    EXPECT_FALSE(builder.writer.finish(builder.table));
    EXPECT_THAT(builder.writer.error(), HasSubstr(message));
  }
}

class Loader : public TestWithFiles {
protected:
  Loader() { std::memcpy(&header, good.data(), sizeof(header)); }

  auto load(const std::string &content, corbel_model_options options = {}) {
    return [path = file("m", content), options] { Model model(path, options); };
  }

  /// Puts `header` into the content, with checksums that match.
  std::string seal(std::string content) {
    header.tableChecksum = artifact::checksum(bytesOf(content).subspan(header.tableOffset));
    header.headerChecksum = artifact::checksum(header);
    std::memcpy(content.data(), &header, sizeof(header));
    return content;
  }

  std::string good = readFile(affine());
  Header header{};
};

TEST_F(Loader, SaysWhatElseTheFileIs) {
  EXPECT_THAT([&] { Model(pathOf("none")); }, fails(CORBEL_ERROR_FILE, "No such file"));
  EXPECT_THAT([&] { Model(pathOf("")); }, fails(CORBEL_ERROR_FILE, "is a directory"));
  EXPECT_THAT(load(""), fails(CORBEL_ERROR_ARTIFACT, "is empty"));
  EXPECT_THAT(load("\x08\x07\x12"), fails(CORBEL_ERROR_ARTIFACT, "run `corbel compile`"));
  EXPECT_THAT(load("version https://git-lfs"), fails(CORBEL_ERROR_ARTIFACT, "git lfs pull"));
  EXPECT_THAT(load(good + "x"), fails(CORBEL_ERROR_ARTIFACT, "follow its end"));
}

TEST_F(Loader, RefusesNewerVersions) {
  ++header.kernelABIVersion;
  EXPECT_THAT(load(seal(good)), fails(CORBEL_ERROR_VERSION, "kernel ABI version 3"));
  ++header.formatVersion;
  EXPECT_THAT(load(seal(good)), fails(CORBEL_ERROR_VERSION, "format version 3"));
}

TEST_F(Loader, RunsFormat1) {
  // FlatBuffers stores no field that has its default, so this table is as format 1 has it.
  ModelBuilder builder(pathOf("old"));
  uint32_t z = builder.addAffine().output("z", ElementType::Float32, {});
  builder.copy(/*source=*/1, z, builder.constant(4));
  std::string content = readFile(builder.finish());
  std::memcpy(&header, content.data(), sizeof(header));
  header.formatVersion = 1;

  Session session{Model(file("m", seal(content)))};
  std::vector<float> x = {1, 2, 3, 4};
  session.setInput(0, CORBEL_FLOAT32, std::array<int64_t, 2>{1, 4}, bytesOf(x));
  session.run();
  EXPECT_THAT(floatsOf(session.output(0)), ElementsAre(3, 8, 15, 24));
  EXPECT_THAT(floatsOf(session.output(1)), ElementsAre(3));
}

TEST_F(Loader, RefusesAnUnknownFunction) {
  ModelBuilder builder(pathOf("m"));
  builder.add(artifact::HostT()).function = "divine";
  EXPECT_THAT([path = builder.finish()] { Model model(path); },
              fails(CORBEL_ERROR_VERSION, "function \"divine\""));
}

TEST_F(Loader, RefusesTruncatedFiles) {
  for (size_t size = 1; size < good.size(); size += size < 64 ? 1 : 97)
    ASSERT_THAT(load(good.substr(0, size)), fails(CORBEL_ERROR_ARTIFACT, "truncated")) << size;
}

TEST_F(Loader, RefusesAFlippedBitAnywhereButInPadding) {
  std::vector<Extent> extents = {{0, sizeof(Header)}, {header.tableOffset, header.tableSize}};
  ArtifactFile original(affine(), true);
  for (const artifact::Section &section : original.table().sections)
    extents.push_back(section.extent());
  for (const Extent &extent : extents)
    for (size_t at = 0; at < extent.size(); at += extent.size() < 64 ? 1 : 13) {
      std::string damaged = good;
      damaged[extent.offset() + at] ^= static_cast<char>(1 << at % 8);
      ASSERT_THROW(load(damaged)(), Exception) << extent.offset() + at;
    }
}

TEST_F(Loader, CanSkipTheWeightsChecksum) {
  good[header.tableOffset - 4096] ^= 1;
  EXPECT_THAT(load(good), fails(CORBEL_ERROR_ARTIFACT, "weights fail their checksum"));
  EXPECT_NO_THROW(load(good, {.flags = CORBEL_MODEL_SKIP_WEIGHT_CHECKSUMS})());
}

TEST_F(Loader, SurvivesBadTablesWithGoodChecksums) {
  std::mt19937 random = seededRandom();
  int refused = 0;
  constexpr int trials = 2000;
  for (int trial = 0; trial < trials; ++trial) {
    std::string damaged = good;
    for (int count = 0; count <= trial % 3; ++count)
      damaged[header.tableOffset + random() % header.tableSize] = static_cast<char>(random());
    try {
      Model model(file("m", seal(damaged)));
      Session session(model, {.threads = 1});
      session.setInput(0, CORBEL_FLOAT32, std::array<int64_t, 2>{0, 4}, {});
      session.prepare();
    } catch (const Exception &error) {
      ASSERT_NE(error.status, CORBEL_ERROR_INTERNAL) << error.what();
      ++refused;
    }
  }
  EXPECT_GT(refused, trials / 2);
}

TEST_F(Loader, RefusesCodeThatLacksAKernel) {
  ModelBuilder builder(pathOf("m"));
  builder.launch("absent", {}, {}, builder.constant(1));
  EXPECT_THAT([path = builder.finish()] { Model model(path); },
              fails(CORBEL_ERROR_ARTIFACT, "lacks the kernel \"absent\""));
}

} // namespace
} // namespace corbel::test
