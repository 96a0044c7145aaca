// Models and sessions, through the public API.

#include "runtime/drivers/cpu/Features.h"
#include "test/runtime/Fixtures.h"

#include <numeric>
#include <sys/wait.h>
#include <thread>

namespace corbel::test {
namespace {

using Dims = std::vector<int64_t>;
using testing::ElementsAreArray;

std::vector<float> ramp(int64_t batch) {
  std::vector<float> values(batch * 4);
  std::iota(values.begin(), values.end(), 0.0F);
  return values;
}

std::vector<float> expectedAffine(std::vector<float> values) {
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = (values[i] + 2) * static_cast<float>(i % 4 + 1);
  return values;
}

std::vector<float> runAffine(Session &session, const std::vector<float> &x) {
  session.setInput(0, CORBEL_FLOAT32, Dims{std::ssize(x) / 4, 4}, bytesOf(x));
  session.run();
  return floatsOf(session.output(0));
}

/// Sets a float input that is never read.
void setShape(Session &session, size_t index, const Dims &dims) {
  static const float anywhere = 0;
  size_t bytes = std::accumulate(dims.begin(), dims.end(), sizeof(float), std::multiplies());
  session.setInput(
      index, {sizeof(corbel_tensor), CORBEL_FLOAT32, dims.size(), dims.data(), &anywhere, bytes});
}

using Sessions = TestWithFiles;

TEST_F(Sessions, RunAtAnyBatchOnAnyThreads) {
  Model model(affine());
  for (size_t threads : {1, 2, 5}) {
    Session session(model, {.threads = threads});
    EXPECT_EQ(session.threadCount(), threads);
    for (int64_t batch : {3, 0, 1, 100003, 2, 3}) {
      ASSERT_EQ(runAffine(session, ramp(batch)), expectedAffine(ramp(batch)));
      EXPECT_THAT(std::span(session.output(0).dims, 2), ElementsAre(batch, 4));
    }
  }
}

TEST_F(Sessions, OutliveTheirModelAndItsFile) {
  Session session{Model(affine())};
  ModelBuilder(pathOf("affine.corbel")).addLookup().finish();
  EXPECT_EQ(runAffine(session, ramp(2)), expectedAffine(ramp(2)));
}

TEST_F(Sessions, ShareAModelBetweenThreadsWithMoreShapesThanTheCacheHolds) {
  Model model(affine());
  std::vector<std::jthread> callers(8);
  for (std::jthread &caller : callers)
    caller = std::jthread([&] {
      Session session(model, {.threads = 2});
      for (int call = 0; call < 12500; ++call)
        ASSERT_EQ(runAffine(session, ramp(call % 150)), expectedAffine(ramp(call % 150)));
    });
}

TEST_F(Sessions, WorkInTheChildOfAFork) {
  auto session = std::make_unique<Session>(Model(affine()), corbel_session_options{.threads = 3});
  runAffine(*session, ramp(50));
  pid_t child = fork();
  if (child == 0) {
    bool isRight = runAffine(*session, ramp(50)) == expectedAffine(ramp(50));
    session.reset();
    _exit(isRight ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_F(Sessions, KeepDenormals) {
  ModelBuilder builder(pathOf("m"));
  uint32_t one = builder.constant(1);
  uint32_t y = builder.output("y", ElementType::Float32, {});
  builder.launch("scale", {builder.weight({0x1p-100F}), builder.weight({0x1p-40F}), y}, {one}, one);
  Session session{Model(builder.finish())};
  session.run();
  EXPECT_EQ(std::bit_cast<uint32_t>(floatsOf(session.output(0))[0]), 1U << 9);
}

TEST_F(Sessions, TakeTheirOwnOutputsAsInputs) {
  // The output is written before the input is read, so they must not share memory.
  ModelBuilder builder(pathOf("m"));
  uint32_t one = builder.constant(1);
  uint32_t x = builder.input("x", ElementType::Float32, {});
  uint32_t y = builder.output("y", ElementType::Float32, {});
  builder.copy(builder.weight({-7}), y, builder.constant(4));
  builder.launch("increment", {x, y}, {one}, one);
  Session session{Model(builder.finish())};

  std::array start = {0.0F};
  session.setInput(0, CORBEL_FLOAT32, {}, bytesOf(start));
  for (int step = 1; step <= 5; ++step) {
    session.run();
    EXPECT_THAT(floatsOf(session.output(0)), ElementsAre(step));
    session.setInput(0, session.output(0));
  }
}

TEST_F(Sessions, WriteToTheCallersBuffers) {
  Session session{Model(affine())};
  std::vector<float> memory = ramp(5);
  std::span x = std::span(memory).subspan(1, 8);
  auto buffer = [&](size_t at, size_t size) {
    session.setOutputBuffer(0, std::as_writable_bytes(std::span(memory).subspan(at, size)));
  };
  session.setInput(0, CORBEL_FLOAT32, Dims{2, 4}, bytesOf(x));
  session.prepare();
  EXPECT_EQ(session.output(0).bytes, 32U);
  EXPECT_EQ(session.output(0).data, nullptr);

  buffer(9, 7);
  EXPECT_THAT([&] { session.run(); },
              fails(CORBEL_ERROR_TENSOR, "32 bytes, but its buffer has 28"));
  buffer(8, 8);
  EXPECT_THAT([&] { session.run(); }, fails(CORBEL_ERROR_TENSOR, "\"x\" and output \"y\" overlap"));
  buffer(9, 11);
  session.run();
  EXPECT_EQ(session.output(0).data, &memory[9]);
  EXPECT_THAT(std::span(memory).subspan(9), ElementsAre(3, 8, 15, 24, 7, 16, 27, 40, 17, 18, 19));

  session.setOutputBuffer(0, {});
  session.run();
  EXPECT_NE(session.output(0).data, &memory[9]);
  EXPECT_THAT(floatsOf(session.output(0)), ElementsAreArray(&memory[9], 8));
}

TEST_F(Sessions, ReportFaultsAndCarryOn) {
  Session session(Model(lookup()), {.threads = 2});
  Dims ids(1000, 2);
  session.setInput(0, CORBEL_INT64, Dims{1000}, bytesOf(ids));
  for (auto [index, message] : {std::pair(-1, "is negative"), {3, "is too large"}}) {
    ids[700] = index;
    EXPECT_THAT([&] { session.run(); }, fails(CORBEL_ERROR_FAULT, message));
    EXPECT_EQ(session.output(0).data, nullptr);
  }
  ids[700] = 1;
  session.run();
  EXPECT_EQ(floatsOf(session.output(0))[700], 20);
}

TEST_F(Sessions, ProfileEachStep) {
  ModelBuilder builder(pathOf("m"));
  builder.addAffine().copy(0, builder.temporary(builder.constant(8)), builder.constant(8));
  Model model(builder.finish());
  Session plain(model);
  Session session(model, {.flags = CORBEL_SESSION_PROFILE});
  runAffine(plain, ramp(1));
  runAffine(session, ramp(100));
  EXPECT_EQ(plain.profileCount(), 0U);
  ASSERT_EQ(session.profileCount(), 4U);
  corbel_profile_entry entry = session.profile(2);
  EXPECT_STREQ(entry.kernel, "scale");
  EXPECT_STREQ(entry.kind, "scale-kind");
  EXPECT_THAT(std::span(entry.nodes, entry.node_count), ElementsAre(testing::StrEq("/scale")));
  EXPECT_EQ(std::tuple(entry.work_items, entry.flops, entry.bytes), std::tuple(100, 400, 3200));
  EXPECT_GT(entry.seconds, 0);
  EXPECT_STREQ(session.profile(3).kind, "copy");
}

using BadInput = TestWithFiles;

TEST_F(BadInput, NameTypeAndShape) {
  ModelBuilder b(pathOf("m"));
  uint32_t side = b.constant(224);
  b.input("pixel_values", ElementType::Float32, {b.symbol("batch"), b.constant(3), side, side});
  Model model(b.finish());
  Session session(model);
  auto set = [&](const Dims &dims) { return [&, dims] { setShape(session, 0, dims); }; };
  auto says = [](const char *text) { return fails(CORBEL_ERROR_TENSOR, text); };

  EXPECT_THAT([&] { model.findInput("px\n"); },
              says(R"(no input named "px\x0a"; it has "pixel_values")"));
  EXPECT_THAT(set({1, 224, 224, 3}),
              says("input \"pixel_values\": expected float32 [batch, 3, 224, 224], got float32 "
                   "[1, 224, 224, 3]; is it channels-last?"));
  EXPECT_THAT(set({3, 224, 224}), says("lack the batch dimension"));
  EXPECT_THAT(set({-1, 3, 224, 224}), says("got float32 [-1, 3, 224, 224]"));
  EXPECT_THAT(set({INT64_MAX, 3, 224, 224}), says("is too large"));
  EXPECT_THAT([&] { session.setInput(0, CORBEL_FLOAT64, Dims{1, 3, 224, 224}, {}); },
              says("got float64 [1, 3, 224, 224]; convert it to float32"));
  EXPECT_THAT([&] { session.setInput(0, CORBEL_FLOAT32, Dims{1, 3, 224, 224}, {}); },
              says("takes 602112 bytes, not 0"));
  EXPECT_THAT([&] { session.run(); }, says("missing input \"pixel_values\" (float32 [batch, 3,"));
}

TEST_F(BadInput, MisalignedData) {
  Session session{Model(affine())};
  std::vector<float> x = ramp(2);
  EXPECT_THAT([&] { session.setInput(0, CORBEL_FLOAT32, Dims{1, 4}, bytesOf(x).subspan(1, 16)); },
              fails(CORBEL_ERROR_TENSOR, "aligned to 4 bytes"));
}

TEST_F(BadInput, ShapesThatDisagree) {
  ModelBuilder b(pathOf("m"));
  uint32_t seq = b.symbol("seq");
  b.input("ids", ElementType::Float32, {seq});
  b.input("mask", ElementType::Float32, {seq, b.apply(ShapeOp::Add, seq, b.constant(-1))});
  Session session{Model(b.finish())};
  setShape(session, 0, {5});
  setShape(session, 1, {6, 4});
  EXPECT_THAT([&] { session.run(); },
              fails(CORBEL_ERROR_TENSOR, "seq is 6 here, but 5 in dimension 0 of input \"ids\""));
  setShape(session, 1, {5, 4});
  session.run();
  setShape(session, 1, {5, 5});
  EXPECT_THAT([&] { session.run(); }, fails(CORBEL_ERROR_TENSOR, "seq - 1 is 4 (seq = 5)"));
}

TEST_F(BadInput, ShapesThatTheModelCannotTake) {
  ModelBuilder b(pathOf("m"));
  uint32_t n = b.symbol("n");
  auto minus = [&](int64_t k) { return b.apply(ShapeOp::Add, n, b.constant(-k)); };
  b.input("x", ElementType::Float32, {n, b.constant(0)});
  b.require(b.apply(ShapeOp::FloorDiv, n, n), "unreachable");
  b.require(b.apply(ShapeOp::Mul, b.apply(ShapeOp::Mod, n, minus(7)), b.constant(0)),
            "unreachable");
  b.require(minus(1), "n must be at least 1");
  b.output("y", ElementType::Float32, {minus(2)});
  uint32_t square = b.apply(ShapeOp::Mul, minus(3), n);
  b.copy(0, b.temporary(square), b.constant(0));
  Session session{Model(b.finish())};
  auto run = [&](int64_t size) {
    return [&, size] {
      setShape(session, 0, {size, 0});
      session.run();
    };
  };
  EXPECT_THAT(run(0), fails(CORBEL_ERROR_TENSOR, "n must be at least 1 (n = 0)"));
  EXPECT_THAT(run(1), fails(CORBEL_ERROR_TENSOR, "output \"y\" would be float32 [-1]"));
  EXPECT_THAT(run(2), fails(CORBEL_ERROR_TENSOR, "(n - 3) * n is negative"));
  EXPECT_THAT(run(7), fails(CORBEL_ERROR_TENSOR, "divides by zero (n = 7)"));
  EXPECT_THAT(run(1LL << 32), fails(CORBEL_ERROR_TENSOR, "overflows"));
  EXPECT_THAT(run(1LL << 31), fails(CORBEL_ERROR_RESOURCES, "out of memory"));
  EXPECT_THAT(run(1LL << 24), fails(CORBEL_ERROR_RESOURCES, "out of memory"));
  EXPECT_NO_THROW(run(4)());
}

TEST_F(BadInput, ACopyThatOverruns) {
  ModelBuilder b(pathOf("m"));
  b.copy(b.weight({1}), b.output("y", ElementType::Int64, {}), b.constant(8));
  Session session{Model(b.finish())};
  EXPECT_THAT([&] { session.run(); }, fails(CORBEL_ERROR_ARTIFACT, "overruns"));
}

TEST_F(BadInput, PointersIndicesAndOptions) {
  Model model(affine());
  corbel_model *loaded = nullptr;
  corbel_session *session = nullptr;
  corbel_tensor_info info{};
  EXPECT_EQ(corbel_model_load(nullptr, nullptr, &loaded), CORBEL_ERROR_ARGUMENT);
  EXPECT_STREQ(corbel_last_error(), "`path` is null");
  EXPECT_EQ(corbel_session_create(nullptr, nullptr, &session), CORBEL_ERROR_ARGUMENT);
  EXPECT_EQ(corbel_session_run(nullptr), CORBEL_ERROR_ARGUMENT);
  EXPECT_EQ(corbel_model_get_input(model.get(), 0, &info), CORBEL_ERROR_ARGUMENT);
  EXPECT_THAT(corbel_last_error(), HasSubstr("struct_size"));
  EXPECT_THAT([&] { model.input(1); }, fails(CORBEL_ERROR_ARGUMENT, "no input 1"));
  EXPECT_THAT([&] { Session(model).output(0); }, fails(CORBEL_ERROR_ARGUMENT, "no value yet"));
  EXPECT_THAT([&] { Session(model, {.flags = 1 << 20}); }, fails(CORBEL_ERROR_ARGUMENT, "flag"));
  EXPECT_THAT([&] { Session(model, {.threads = 1025}); }, fails(CORBEL_ERROR_ARGUMENT, "1024"));

  struct {
    corbel_session_options known;
    uint64_t newer;
  } options = {{.struct_size = sizeof(options)}, 1};
  EXPECT_EQ(corbel_session_create(model.get(), &options.known, &session), CORBEL_ERROR_ARGUMENT);
  options.newer = 0;
  EXPECT_EQ(corbel_session_create(model.get(), &options.known, &session), CORBEL_OK);
  corbel_session_release(session);
}

using Models = TestWithFiles;

TEST_F(Models, DescribeThemselves) {
  ModelBuilder builder(pathOf("m"));
  builder.addAffine().addLookup().table.metadata.push_back(
      std::make_unique<artifact::PropertyT>(artifact::PropertyT{.key = "k", .value = "v"}));
  Model model(builder.finish());
  EXPECT_STREQ(model.device(), "cpu");
  EXPECT_EQ(std::pair(model.inputCount(), model.outputCount()), std::pair(2UL, 2UL));
  EXPECT_EQ(model.findInput("ids"), 1U);
  EXPECT_EQ(model.input(1).type, CORBEL_INT64);
  corbel_tensor_info y = model.output(model.findOutput("y"));
  EXPECT_THAT(std::span(y.dims, y.rank), ElementsAre(-1, 4));
  EXPECT_STREQ(y.dim_names[0], "batch");

  const char *key = nullptr;
  const char *value = nullptr;
  ASSERT_EQ(corbel_model_metadata_count(model.get()), 1U);
  ASSERT_EQ(corbel_model_get_metadata(model.get(), 0, &key, &value), CORBEL_OK);
  EXPECT_EQ(std::string(key) + value, "kv");

  corbel_device_info device = {sizeof(device)};
  size_t index = 0;
  do
    ASSERT_EQ(corbel_device_get_info(index++, &device), CORBEL_OK);
  while (device.name != std::string("cpu"));
  EXPECT_LE(index, corbel_device_count());
  EXPECT_EQ(device.compute_units, Session(model).threadCount());
}

TEST_F(Models, WriteNoMoreOfAStructThanAnOlderHeaderHas) {
  corbel_tensor_info info = {.struct_size = offsetof(corbel_tensor_info, flags), .flags = 77};
  ASSERT_EQ(corbel_model_get_input(Model(affine()).get(), 0, &info), CORBEL_OK);
  EXPECT_EQ(std::pair(info.rank, info.flags), std::pair(2UL, 77UL));
}

TEST_F(Models, KeepTheirCodeApartAndLeakNothing) {
  std::array paths = {affine(), ModelBuilder(pathOf("m"), OTHER_TEST_KERNELS).addAffine().finish()};
  auto countResources = [] {
    std::string maps = readFile("/proc/self/maps");
    return std::pair(std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}),
                     maps.find("corbel-test-") != maps.npos || maps.find("memfd") != maps.npos);
  };
  auto before = countResources();
  {
    std::mt19937 random = seededRandom();
    std::vector<std::optional<Session>> alive(16);
    for (int round = 0; round < 300; ++round) {
      size_t which = random() % 2;
      Session &session = alive[random() % alive.size()].emplace(
          Model(paths[which]), corbel_session_options{.threads = 1});
      ASSERT_EQ(runAffine(session, ramp(1))[0], which == 0 ? 2 : 200);
    }
  }
  EXPECT_EQ(countResources(), before);
}

TEST_F(Models, TakeTheBestVariantThatCanRun) {
  ModelBuilder builder(pathOf("m"));
  builder.addAffine().variant.features = {"sse", "sse2", "cmov"};
  builder.addVariant("future", {"avx2", "no-such-feature"});
  builder.addVariant("better", {"sse4.2"});
  builder.addVariant("gpu", {}).driver = "other";
  builder.addVariant("worse", {});
  EXPECT_STREQ(Model(builder.finish()).target(), runtime::hasFeature("sse4.2") ? "better" : "cpu");
}

TEST_F(Models, SayWhyNoVariantCanRun) {
  ModelBuilder builder(pathOf("m"));
  builder.variant.features = {"sse2", "no-such-feature"};
  builder.addVariant("gpu", {}).driver = "other";
  std::string foreign = readFile(TEST_KERNELS);
  foreign[18] = 0; // e_machine
  builder.addVariant("foreign", {}).code = builder.writer.addCode(bytesOf(foreign));
  std::string path = builder.finish();
  for (const std::string &text :
       {std::string("this CPU lacks (no-such-feature)"), std::string("for the other driver"),
        std::string("another processor"), std::string("--target ") + runtime::bestTarget()})
    EXPECT_THAT([&] { Model model(path); }, fails(CORBEL_ERROR_DEVICE, text));
  EXPECT_THAT([&] { Model(affine(), {.device = "abacus"}); },
              AllOf(fails(CORBEL_ERROR_DEVICE, "no device \"abacus\"; this machine has: "),
                    fails(CORBEL_ERROR_DEVICE, " cpu")));
}

} // namespace
} // namespace corbel::test
