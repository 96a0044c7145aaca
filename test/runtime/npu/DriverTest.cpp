// The driver `npu-sim` and the commands, on an artifact that is assembled by hand.

#include "runtime/drivers/npu/MachineFile.h"
#include "test/runtime/npu/Programs.h"

#include <nlohmann/json.hpp>

namespace corbel::npu {
namespace {

using artifact::ShapeOp;
using nlohmann::json;
using testing::ContainsRegex;
using testing::HasSubstr;

class Driver : public test::TestWithFiles {
protected:
  /// y = x * w * w, of `rows` × 32 floats, in two launches on tile 0. w is 2 on its diagonal.
  test::ModelBuilder &build() {
    builder.emplace(pathOf("npu.corbel"));
    uint32_t rows = builder->symbol("rows"), width = builder->constant(32);
    uint32_t bytes = builder->apply(ShapeOp::Mul, rows, builder->constant(128));
    std::vector<float> matrix(32 * 32);
    for (size_t index = 0; index < 32; ++index)
      matrix[index * 33] = 2;
    uint32_t x = builder->input("x", artifact::ElementType::Float32, {rows, width});
    uint32_t y = builder->output("y", artifact::ElementType::Float32, {rows, width});
    uint32_t w = builder->weight(matrix), between = builder->temporary(bytes);
    uint32_t flops = builder->apply(ShapeOp::Mul, rows, builder->constant(2 * 32 * 32));
    builder->launch("first", {x, w, between}, {rows}, rows).flops = flops;
    builder->launch("second", {between, w, y}, {rows}, rows).flops = flops;

    constexpr int32_t input = 4096, sums = 1 << 21;
    Program program =
        onTile(0, Program{Scalar{ScalarOp::Mul, r(5), firstSizeRegister, 32}, load(1, 0, 1024),
                          load(0, input, r(5))} +
                      order(Engine::Load, Engine::Array) +
                      Program{LoadWeights{{Type::F32, 0, 32, 1}, 32, 32},
                              Multiply{{Type::F32, sums, 32, 1},
                                       {Type::F32, input, 32, 1},
                                       firstSizeRegister}} +
                      order(Engine::Array, Engine::Store) + Program{store(2, sums, r(5))});
    module.kernels.clear();
    for (const char *symbol : {"first", "second"})
      module.kernels.push_back(
          {.symbol = symbol, .buffers = 3, .sizes = 1, .staged = {1}, .program = program});
    return *builder;
  }

  std::string finish() {
    module.machine = encode(machine);
    builder->variant.target = "npu";
    builder->variant.driver = "npu-sim";
    builder->variant.code = builder->writer.addCode(test::bytesOf(encode(module)));
    return builder->finish();
  }

  std::string artifact() {
    build();
    return finish();
  }

  /// For an input of threes.
  static std::vector<float> run(Session &session, int64_t rows) {
    std::vector<float> x(rows * 32, 3);
    session.setInput(0, CORBEL_FLOAT32, std::array<int64_t, 2>{rows, 32}, test::bytesOf(x));
    session.run();
    return test::floatsOf(session.output(0));
  }

  std::string corbel(test::Arguments arguments, int status = 0) const {
    arguments.insert(arguments.begin(), CORBEL_COMMAND);
    test::Outcome outcome = execute(arguments);
    EXPECT_EQ(outcome.status, status) << outcome.err;
    return status == 0 ? outcome.out : outcome.err;
  }

  json simulate(const std::string &path, test::Arguments more = {}) const {
    more.insert(more.begin(), {"bench", path, "--dim", "rows=64", "--json"});
    return json::parse(corbel(more));
  }

  Machine machine = presets().front();
  Module module;
  std::optional<test::ModelBuilder> builder;
};

TEST_F(Driver, RunsAtAnySizeAndAfterAnOverflow) {
  Session session{Model(artifact())};
  EXPECT_EQ(run(session, 5), std::vector<float>(160, 12));
  EXPECT_THAT([&] { run(session, 40000); },
              test::fails(CORBEL_ERROR_DEVICE, "kernel \"first\", at step 0: overflow"));
  EXPECT_EQ(run(session, 70), std::vector<float>(2240, 12));
}

TEST_F(Driver, IsNeverChosenOverARealDevice) {
  build();
  artifact::VariantT &native = builder->addVariant("cpu", {});
  for (auto &kernel : native.kernels)
    kernel->symbol = "increment";
  std::string path = finish();
  EXPECT_STREQ(corbel_model_device(Model(path).get()), "cpu");
  EXPECT_STREQ(corbel_model_device(Model(path, {.device = "npu-sim"}).get()), "npu-sim");
  EXPECT_EQ(json::parse(corbel({"devices", "--json"}))["devices"].back()["name"], "npu-sim");
  EXPECT_THAT(corbel({"bench", affine(), "--device", "npu-sim"}, 1), HasSubstr("--target npu"));
}

TEST_F(Driver, AModelThatDRAMCannotHold) {
  machine.dram.bytes = 1 << 20;
  Session session{Model(artifact())};
  EXPECT_THAT([&] { run(session, 8192); },
              test::fails(CORBEL_ERROR_RESOURCES,
                          "4.0 KiB for weights and 2.0 MiB for tensors, and DRAM has 1.0 MiB"));
  build().weight(std::vector<float>(1 << 19));
  EXPECT_THAT([&] { Model model(finish()); },
              test::fails(CORBEL_ERROR_RESOURCES, "2.0 MiB for weights"));
}

TEST_F(Driver, ActivationsStayOnTheChipAsFarAsTheyFit) {
  for (auto [shared, spilled] : {std::pair{32 << 20, 0}, {8192, 2048}, {0, 8192}}) {
    machine.shared.bytes = shared;
    json layers = simulate(artifact())["simulation"]["layers"];
    EXPECT_EQ(layers[0]["dram_written_bytes"], spilled);
    EXPECT_EQ(layers[1]["dram_read_bytes"], 4096 + spilled);
    EXPECT_EQ(layers[0]["stalled_cycles"] > 0, spilled == 0);
  }
}

TEST_F(Driver, BenchReportsSimulatedTime) {
  std::string path = artifact();
  json report = simulate(path), roofline = report["simulation"]["roofline"];
  double cycles = report["simulation"]["cycles"];
  EXPECT_EQ(report["simulated"], true);
  EXPECT_NEAR(report["median_ms"], cycles / 1e6, 1e-6);
  EXPECT_EQ(roofline["dram_bytes"], 4096 + 2 * 8192);
  EXPECT_NEAR(roofline["compute_ms"], 2 * 64 * 32 * 32 / (8 * 512.0) / 1e6, 1e-12);
  EXPECT_NEAR(roofline["share"], (4096 + 2 * 8192) / 256.0 / cycles, 1e-4);
  EXPECT_EQ(report["simulation"]["array_cycles"], 2 * (32 + 4 * 64 + 94));
  EXPECT_EQ(simulate(path, {"--timing-only"})["median_ms"], report["median_ms"]);
  EXPECT_THAT(corbel({"bench", path}), testing::AllOf(HasSubstr("simulated time"),
                                                      ContainsRegex("1 +second-kind .* /second")));
  EXPECT_THAT(corbel({"bench", affine(), "--timing-only"}, 1), HasSubstr("npu-sim"));
}

TEST_F(Driver, TheTimelineHasEachEngine) {
  json report = simulate(artifact(), {"--timeline", "trace.json"});
  json trace = json::parse(test::readFile(pathOf("trace.json")));
  std::map<std::string, double> ends;
  for (json &event : trace["traceEvents"])
    if (event["ph"] == "X")
      ends[event["name"]] = event["ts"].get<double>() + event["dur"].get<double>();
  EXPECT_LT(ends.at("load"), ends.at("multiply"));
  EXPECT_LT(ends.at("multiply"), ends.at("store"));
  EXPECT_NEAR(ends.at("1 second-kind"), report["median_ms"].get<double>() * 1e3, 1e-3);
  EXPECT_THAT(trace.dump(), HasSubstr("tile 7"));
}

TEST_F(Driver, WorkOnTheHostIsShown) {
  build();
  artifact::LaunchT &launch = *builder->plan.steps[1]->action.AsLaunch();
  launch.buffers.erase(launch.buffers.begin() + 1);
  launch.sizes = {builder->constant(32)};
  module.kernels[1] = {.symbol = "increment", .runsOnHost = true};
  module.hostCode = test::readFile(TEST_KERNELS);
  std::string path = finish();
  Session session{Model(path)};
  EXPECT_EQ(run(session, 2), std::vector<float>(64, 7));
  EXPECT_EQ(simulate(path)["simulation"]["layers"][0]["dram_written_bytes"], 8192);
  EXPECT_THAT(corbel({"bench", path}), HasSubstr("leaves out 1 step on the host"));
  EXPECT_THAT(corbel({"inspect", path}), ContainsRegex("second-kind +\\(on the host\\) .*/second"));
  json variant = json::parse(corbel({"inspect", path, "--json"}))["variants"][0];
  EXPECT_EQ(variant["host_steps"][0]["nodes"][0], "/second");
  EXPECT_EQ(variant["launches"].size(), 1);
}

TEST_F(Driver, DescriptionsAndProgramsComeOutAsText) {
  machine.name = "my \"own\"";
  corbel({"inspect", artifact(), "--extract", "code"});
  EXPECT_THAT(test::readFile(pathOf("code/variant_0_npu.s")), HasSubstr("array: multiply r2"));
  EXPECT_EQ(corbel({"devices", "--machine", "code/variant_0_npu.toml"}), printMachine(machine));
  EXPECT_THAT(corbel({"devices", "--machine", file("bad.toml", "version = 1")}, 1),
              HasSubstr("clock_mhz is missing"));
}

} // namespace
} // namespace corbel::npu
