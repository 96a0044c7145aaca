// The OpenCL driver, on PoCL through the public API, and on Oclgrind through the command.

#include "test/runtime/PlanTest.h"

#include <nlohmann/json.hpp>
#include <numeric>
#include <thread>

namespace corbel::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using testing::ContainsRegex;
using testing::Not;
using Dims = std::vector<int64_t>;

constexpr const char *limitVariable = "CORBEL_OPENCL_ALLOCATION_LIMIT";

INSTANTIATE_TEST_SUITE_P(On, Plans,
                         testing::Values(Setting{"cpu", "cpu", TEST_KERNELS},
                                         Setting{"opencl", "opencl", OPENCL_KERNELS},
                                         Setting{"opencl", "opencl", OPENCL_KERNELS, "0"}),
                         nameOfSetting);

class OpenCLBuilder : public ModelBuilder {
public:
  explicit OpenCLBuilder(std::string path, const std::string &source = OPENCL_KERNELS)
      : ModelBuilder(std::move(path), source.c_str()) {
    variant.target = variant.driver = "opencl";
  }
};

class OpenCL : public TestWithFiles {
protected:
  OpenCL() {
    setenv("CORBEL_CACHE_DIR", "", /*replace=*/1);
    unsetenv("CORBEL_DEVICE");
    unsetenv(limitVariable);
  }

  OpenCLBuilder builder(const std::string &name = "m") { return OpenCLBuilder(pathOf(name)); }
  static Model load(const std::string &path) { return Model(path, {.device = "opencl"}); }

  /// The affine model for OpenCL, then for the CPU.
  std::string twoVariants() {
    OpenCLBuilder both = builder("both.corbel");
    both.addAffine();
    artifact::VariantT &native = both.addVariant("cpu", {});
    native.driver = "cpu";
    native.code = both.writer.addCode(bytesOf(readFile(TEST_KERNELS)));
    return both.finish();
  }

  /// `corbel run` on a batch of one, behind `prefix`: variables, then perhaps a wrapper.
  Outcome run(Arguments prefix, const std::string &model, const Arguments &options = {}) {
    std::string x = file("x.npy", npy("<f4", "(1, 4)", stringOf<float>({1, 2, 3, 4})));
    fs::remove_all(pathOf("out"));
    prefix.insert(prefix.begin(), "env");
    prefix.insert(prefix.end(),
                  {CORBEL_COMMAND, "run", model, "--input", x, "--output-dir", "out"});
    prefix.insert(prefix.end(), options.begin(), options.end());
    return execute(prefix);
  }

  void expectAffineResult(const Outcome &outcome) {
    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(outcome.err, "");
    EXPECT_TRUE(readFile(pathOf("out/output_0.npy")).ends_with(stringOf<float>({3, 8, 15, 24})));
  }

  static std::string failureOf(const Outcome &outcome) {
    EXPECT_EQ(outcome.status, 1);
    return outcome.err;
  }
};

void checkAffine(Session &session, int64_t batch) {
  std::vector<float> values(batch * 4);
  std::iota(values.begin(), values.end(), 0.0F);
  session.setInput(0, CORBEL_FLOAT32, Dims{batch, 4}, bytesOf(values));
  session.run();
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = (values[i] + 2) * static_cast<float>(i % 4 + 1);
  EXPECT_EQ(floatsOf(session.output(0)), values);
}

TEST_F(OpenCL, RunsAtAnyBatchAndAllocationLimit) {
  // Three more scalings, which cancel, so that there are weights to split.
  OpenCLBuilder b = builder();
  b.addAffine();
  uint32_t batch = b.entry.inputs[0]->dims[0];
  uint32_t width = b.constant(4);
  uint32_t bytes = b.apply(ShapeOp::Mul, batch, b.constant(16));
  uint32_t y = 1;
  for (const std::vector<float> &weight :
       {std::vector<float>{2, 4, 8, 16}, {0.25, 0.125, 0.0625, 0.03125}, {2, 2, 2, 2}}) {
    uint32_t copy = b.temporary(bytes);
    b.copy(y, copy, bytes);
    b.launch("scale", {copy, b.weight(weight), y}, {width}, batch).faults = {"misaligned"};
  }
  b.launch("increment", {b.weight({}), b.temporary(b.constant(0))}, {b.constant(0)}, batch);
  std::string path = b.finish();

  for (const char *limit : {"", "4096", "128", "0"}) {
    setenv(limitVariable, limit, /*replace=*/1);
    Session session(load(path));
    for (int64_t size : {3, 0, 1, 200, 10003, 2, 3})
      checkAffine(session, size);
  }
  setenv(limitVariable, "1k", /*replace=*/1);
  EXPECT_THAT([&] { load(path); }, fails(CORBEL_ERROR_ARGUMENT, "not a number of bytes"));
}

TEST_F(OpenCL, SharesAModelBetweenThreads) {
  Model model = load(builder().addAffine().finish());
  std::vector<std::jthread> callers(3);
  for (std::jthread &caller : callers)
    caller = std::jthread([&] {
      Session session(model);
      for (int batch = 0; batch < 30; ++batch)
        checkAffine(session, batch);
    });
}

TEST_F(OpenCL, ReportsTheFirstFaultAndCarriesOn) {
  OpenCLBuilder b = builder();
  b.addLookup();
  b.launch("gather", {b.weight({5, 6}), 0, b.temporary(b.constant(400))}, {b.constant(2)},
           b.entry.inputs[0]->dims[0])
      .faults = {"negative again", "too large for the second table"};
  Session session(load(b.finish()));
  Dims ids(100, 1);
  session.setInput(0, CORBEL_INT64, Dims{100}, bytesOf(ids));
  for (auto [index, message] :
       {std::pair(-1, "is negative"), {2, "second table"}, {3, "an index is too large"}}) {
    ids[70] = index;
    EXPECT_THAT([&] { session.run(); }, fails(CORBEL_ERROR_FAULT, message));
  }
  ids[70] = 0;
  session.run();
  EXPECT_EQ(floatsOf(session.output(0))[70], 10);
}

TEST_F(OpenCL, ProfilesEachStep) {
  OpenCLBuilder b = builder();
  b.addAffine().copy(0, b.temporary(b.constant(8)), b.constant(0));
  Session session(load(b.finish()), {.flags = CORBEL_SESSION_PROFILE});
  checkAffine(session, 1000);
  ASSERT_EQ(session.profileCount(), 4U);
  for (size_t step = 0; step < 3; ++step)
    EXPECT_GT(session.profile(step).seconds, 0);
  EXPECT_EQ(session.profile(3).seconds, 0);
}

TEST_F(OpenCL, TimesAndEnqueuesOnDevicesWithoutStreams) {
  std::string path = twoVariants();
  for (const char *device : {"cpu", "opencl"}) {
    Model model(path, {.device = device});
    EXPECT_THAT([&] { Session(model).timing(); }, fails(CORBEL_ERROR_ARGUMENT, "_TIMING"));
    Session session(model, {.flags = CORBEL_SESSION_TIMING | CORBEL_SESSION_PROFILE});
    EXPECT_THAT([&] { session.setStream(nullptr); }, fails(CORBEL_ERROR_ARGUMENT, "cuda or hip"));
    std::vector<float> x = {1, 2, 3, 4};
    session.setInput(0, CORBEL_FLOAT32, Dims{1, 4}, bytesOf(x));
    for (int run = 0; run < 2; ++run)
      session.enqueue();
    EXPECT_THAT(floatsOf(session.output(0)), ElementsAre(3, 8, 15, 24));
    EXPECT_EQ(session.timing().launches, 3);
    EXPECT_DOUBLE_EQ(session.timing().kernel_seconds, session.profile(0).seconds +
                                                          session.profile(1).seconds +
                                                          session.profile(2).seconds);
  }
}

TEST_F(OpenCL, TakesNoPointersWhereTheCPUDoes) {
  std::string path = twoVariants();
  alignas(16) std::array<float, 4> y{};
  EXPECT_EQ(Memory(load(path), 16).pointer(), nullptr);
  EXPECT_THAT([&] { Memory(load(path), y.data(), 16); },
              fails(CORBEL_ERROR_ARGUMENT, "no pointers"));

  Model model(path, {.device = "cpu"});
  Session session(model);
  Memory wrapped(model, y.data(), 16);
  session.setOutputMemory(0, wrapped);
  session.setInput(0, CORBEL_FLOAT32, Dims{1, 4}, bytesOf(y));
  EXPECT_THAT([&] { session.run(); }, fails(CORBEL_ERROR_TENSOR, "overlap"));
  std::vector<float> x = {1, 2, 3, 4};
  session.setInput(0, CORBEL_FLOAT32, Dims{1, 4}, bytesOf(x));
  session.run();
  EXPECT_THAT(y, ElementsAre(3, 8, 15, 24));
}

TEST_F(OpenCL, KeepsTensorsOnAnyDevice) {
  std::string path = twoVariants();
  Dims dims = {1, 4};
  corbel_tensor tensor = {sizeof(tensor), CORBEL_FLOAT32, 2, dims.data(), nullptr, 16};
  for (auto [device, other] : {std::pair("cpu", "opencl"), {"opencl", "cpu"}}) {
    Model model(path, {.device = device});
    Session session(model);
    Memory first(Model(path, {.device = device}), 16);
    Memory second(model, 32);
    std::vector<float> values = {1, 2, 3, 4};
    first.write(bytesOf(values));
    for (auto [from, to] : {std::pair(&first, &second), {&second, &first}}) {
      session.setInputMemory(0, tensor, *from);
      session.setOutputMemory(0, *to);
      session.run();
    }
    EXPECT_EQ(session.output(0).data, nullptr);
    first.read(std::as_writable_bytes(std::span(values).first(3)), 4);
    EXPECT_THAT(values, ElementsAre(20, 51, 104, 4));

    session.setInputMemory(0, tensor, first);
    EXPECT_THAT([&] { session.run(); }, fails(CORBEL_ERROR_TENSOR, "overlap"));
    Memory small(model, 8);
    session.setOutputMemory(0, small);
    EXPECT_THAT([&] { session.run(); }, fails(CORBEL_ERROR_TENSOR, "its buffer has 8"));
    EXPECT_THAT([&] { session.setInputMemory(0, tensor, small); },
                fails(CORBEL_ERROR_TENSOR, "its memory has 8"));
    EXPECT_THAT([&] { second.write(bytesOf(values), SIZE_MAX); },
                fails(CORBEL_ERROR_ARGUMENT, "do not fit"));
    Memory foreign(Model(path, {.device = other}), 16);
    EXPECT_THAT([&] { session.setOutputMemory(0, foreign); },
                fails(CORBEL_ERROR_ARGUMENT, std::string("its memory is on ") + other));

    session.setInputMemory(0, tensor, first);
    first = Memory(model, 0); // The session keeps the old one alive.
    ASSERT_EQ(corbel_session_set_output_memory(session.get(), 0, nullptr), CORBEL_OK);
    session.run();
    EXPECT_THAT(floatsOf(session.output(0)), ElementsAre(7, 44, 159, 424));
  }
}

TEST_F(OpenCL, RefusesWhatAnIntCannotIndex) {
  for (const std::string what : {"buffer", "size", "grid"}) {
    OpenCLBuilder b = builder();
    auto value = [&](const char *role) { return b.constant(role == what ? 1LL << 31 : 4); };
    uint32_t buffer = b.temporary(value("buffer"));
    b.launch("increment", {buffer, buffer}, {value("size")}, value("grid"));
    Session session(load(b.finish()));
    EXPECT_THAT([&] { session.run(); }, fails(CORBEL_ERROR_TENSOR, what + " of 2147483648"));
  }
}

TEST_F(OpenCL, SaysWhyAVariantCannotRun) {
  auto loadChanged = [&](void (*change)(artifact::VariantT &)) {
    OpenCLBuilder b = builder();
    change(b.addAffine().variant);
    return [path = b.finish()] { load(path); };
  };
  EXPECT_NO_THROW(loadChanged([](auto &v) { v.features = {"cl_khr_byte_addressable_store"}; })());
  EXPECT_THAT(loadChanged([](auto &v) { v.features = {"cl_khr_byte"}; }),
              fails(CORBEL_ERROR_DEVICE, "lacks (cl_khr_byte); use another"));
  EXPECT_THAT(loadChanged([](auto &v) { v.kernels[0]->symbol = "none"; }),
              fails(CORBEL_ERROR_ARTIFACT, "lacks the kernel \"none\""));
  EXPECT_THAT(loadChanged([](auto &v) { v.kernels[0]->symbol = "scale"; }),
              fails(CORBEL_ERROR_ARTIFACT, "takes 9 arguments, and a launch passes 7"));
  EXPECT_THAT(loadChanged([](auto &v) { v.kernels[0]->workgroupSize = 257; }),
              fails(CORBEL_ERROR_ARTIFACT, "workgroup size of 257"));
  std::string broken = OpenCLBuilder(pathOf("m"), file("k.cl", "nonsense x;")).addAffine().finish();
  EXPECT_THAT([&] { load(broken); }, AllOf(fails(CORBEL_ERROR_DEVICE, "failed to build"),
                                           fails(CORBEL_ERROR_DEVICE, "nonsense")));
}

TEST_F(OpenCL, ChoosesTheDeviceAndNeverFallsBack) {
  std::string both = twoVariants();
  std::string onlyPoCL = "OCL_ICD_VENDORS=pocl.icd";
  EXPECT_THAT(run({onlyPoCL}, both).out, HasSubstr("ran on cpu"));
  EXPECT_THAT(run({"oclgrind"}, both).out, HasSubstr("Oclgrind")); // It passes for a GPU.
  EXPECT_THAT(run({}, builder().addAffine().finish()).out, HasSubstr("ran on opencl:0"));
  EXPECT_THAT(run({"CORBEL_DEVICE=opencl:0"}, both).out, HasSubstr("ran on opencl:0"));
  EXPECT_THAT(run({"CORBEL_DEVICE=opencl"}, both, {"--device", "cpu"}).out, HasSubstr("on cpu"));
  EXPECT_THAT(
      failureOf(run({"CORBEL_DEVICE=opencl:99"}, both)),
      AllOf(HasSubstr("no device \"opencl:99\" (named by CORBEL_DEVICE)"), HasSubstr("opencl:0")));
  EXPECT_THAT(failureOf(run({}, affine(), {"--device", "opencl"})), HasSubstr("--target opencl"));

  fs::create_directory(pathOf("vendors"));
  for (const auto &[variable, text] :
       {std::pair("OCL_ICD_VENDORS=" + pathOf("vendors"), "OpenCL finds no device; install"),
        {"CORBEL_OPENCL_LIBRARY=" + pathOf("none.so"), "there is no OpenCL library"},
        {"CORBEL_OPENCL_LIBRARY=" TEST_KERNELS, "lacks clBuildProgram"}}) {
    EXPECT_THAT(failureOf(run({variable}, both, {"--device", "opencl"})), HasSubstr(text));
    EXPECT_THAT(failureOf(run({variable}, pathOf("m"))), HasSubstr(text));
    EXPECT_THAT(run({variable}, both).out, HasSubstr("ran on cpu"));
    EXPECT_THAT(execute({"env", variable, CORBEL_COMMAND, "devices"}).out, HasSubstr(text));
  }
}

TEST_F(OpenCL, IsLoadedOnlyWhenItMayBeUsed) {
  std::string both = twoVariants();
  EXPECT_THAT(run({"LD_DEBUG=files"}, both).err, HasSubstr("libOpenCL"));
  EXPECT_THAT(run({"LD_DEBUG=files"}, both, {"--device", "cpu"}).err, Not(HasSubstr("libOpenCL")));
  EXPECT_THAT(run({"LD_DEBUG=files"}, affine()).err, Not(HasSubstr("libOpenCL")));
}

TEST_F(OpenCL, AppearsInTheCommands) {
  EXPECT_THAT(execute({CORBEL_COMMAND, "devices"}).out,
              ContainsRegex("opencl:0 +opencl +opencl(:cpu)? "));
  std::string model = builder().addAffine().finish();
  json report = json::parse(execute({CORBEL_COMMAND, "bench", model, "--profile", "--json"}).out);
  EXPECT_EQ(report["device"], "opencl:0");
  EXPECT_EQ(report["profile"].size(), 3U);
  execute({CORBEL_COMMAND, "inspect", model, "--extract", "code"});
  EXPECT_EQ(readFile(pathOf("code/variant_0_opencl.cl")), readFile(OPENCL_KERNELS));
}

TEST_F(OpenCL, CachesBuiltProgramsAndIgnoresDamage) {
  std::string model = builder().addAffine().finish();
  std::string cache = "CORBEL_CACHE_DIR=" + pathOf("cache");
  auto entries = [&] {
    return std::vector<fs::path>(fs::directory_iterator(pathOf("cache/opencl")), {});
  };
  expectAffineResult(run({cache}, model));
  ASSERT_EQ(entries().size(), 1U);
  fs::path entry = entries().front();
  std::string intact = readFile(entry);

  // A miss replaces the file, and so breaks this link.
  auto hits = [&](const std::string &content) {
    writeFile(entry, content);
    fs::remove(pathOf("link"));
    fs::create_hard_link(entry, pathOf("link"));
    expectAffineResult(run({cache}, model));
    return fs::equivalent(entry, pathOf("link"));
  };
  std::string flipped = intact;
  flipped[flipped.size() - 100] ^= 1;
  EXPECT_TRUE(hits(intact));
  for (const std::string &damaged : {flipped, intact.substr(0, intact.size() - 1), std::string()})
    EXPECT_FALSE(hits(damaged));

  expectAffineResult(run({cache, "oclgrind"}, model));
  expectAffineResult(run({cache, "oclgrind"}, model));
  EXPECT_EQ(entries().size(), 2U);
  std::string edited = file("k.cl", readFile(OPENCL_KERNELS) + "\n");
  run({cache, "oclgrind"}, OpenCLBuilder(pathOf("edited"), edited).addAffine().finish());
  EXPECT_EQ(entries().size(), 3U);
  expectAffineResult(run({"CORBEL_CACHE_DIR=" + edited}, model));
}

TEST_F(OpenCL, NamesWhatASmallDeviceLacks) {
  OpenCLBuilder b = builder();
  b.addAffine();
  b.launch("increment", {0, b.temporary(b.constant(3000))}, {b.constant(4)}, b.constant(1));
  uint32_t first = b.temporary(b.constant(3000));
  b.copy(first, b.temporary(b.constant(3000)), b.constant(4));
  std::string model = b.finish();
  for (const auto &[option, value, text] : std::vector<std::array<std::string, 3>>{
           {"--max-wgsize", "2", "needs 4 items in a workgroup, and opencl:0 allows it 2"},
           {"--local-mem-size", "8", "needs 16 bytes of local memory"},
           {"--global-mem-size", "2048", "allows 2.0 KiB in one piece"},
           {"--global-mem-size", "4096", "has 4.0 KiB, of which this process holds"}})
    EXPECT_THAT(failureOf(run({"oclgrind", option, value}, model)), HasSubstr(text));
}

TEST_F(OpenCL, LetsOclgrindSeeEachBuffer) {
  Arguments checker = {std::string(limitVariable) + "=0", "oclgrind", "--data-races",
                       "--uninitialized", "--check-api"};
  OpenCLBuilder clean = builder();
  uint32_t sixteen = clean.addAffine().constant(16);
  uint32_t copy = clean.temporary(sixteen);
  clean.copy(/*source=*/1, copy, sixteen);
  clean.launch("scale", {copy, clean.weight({1, 1, 1, 1}), 1}, {sixteen}, clean.constant(1));
  expectAffineResult(run(checker, clean.finish()));
  Arguments repeated = checker;
  repeated.insert(repeated.begin(), "env");
  repeated.insert(repeated.end(), {CORBEL_COMMAND, "bench", clean.path, "--input", "x.npy"});
  Outcome outcome = execute(repeated);
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.err.substr(0, 1000), "");

  auto report = [&](auto addLaunch) {
    OpenCLBuilder b = builder();
    b.addAffine();
    addLaunch(b, /*y=*/1, b.constant(4), b.constant(1));
    return run(checker, b.finish()).err;
  };
  EXPECT_THAT(report([](ModelBuilder &b, uint32_t y, uint32_t four, uint32_t one) {
                b.launch("increment", {b.weight({1, 2, 3}), y}, {four}, one);
              }),
              HasSubstr("Invalid read"));
  EXPECT_THAT(report([](ModelBuilder &b, uint32_t y, uint32_t four, uint32_t one) {
                b.launch("increment", {y, b.temporary(b.constant(12))}, {four}, one);
              }),
              HasSubstr("Invalid write"));
  EXPECT_THAT(report([](ModelBuilder &b, uint32_t y, uint32_t four, uint32_t one) {
                b.launch("increment", {b.temporary(b.constant(16)), y}, {four}, one);
              }),
              HasSubstr("Uninitialized"));
}

} // namespace
} // namespace corbel::test
