// Simulated cycles, against counts worked out from the machine's figures.

#include "runtime/drivers/npu/simulator/Links.h"
#include "test/runtime/npu/Programs.h"

namespace corbel::npu {
namespace {

using enum Engine;
using enum Type;

/// The sequencer's own cycles, before the first task.
constexpr Cycles start = 6;
constexpr int32_t mib = 1 << 20;
constexpr Cycles dramLatency = 200;

class Timing : public Simulation {
protected:
  Cycles move(const Program &program, bool isOnChip = false) {
    return run(program, {bufferOf(data, isOnChip)});
  }

  static Program blocks(int32_t count, Type type, int32_t depth, int32_t rows) {
    return {Loop{r(5), count}, LoadWeights{{type}, depth, 64},
            Multiply{{type == I8 ? I32 : F32, 1024, 64, 1}, {type}, rows}, End()};
  }

  std::vector<char> data = std::vector<char>(mib);
  const Transfer all = load(0, 0, mib, 1);
};

TEST(Bandwidth, WhatOneTransferCannotUseGoesToTheOthers) {
  Bandwidth bandwidth(2, 3);
  using Demands = std::vector<Bandwidth::Demand>;
  bandwidth.start(0, Demands{{0, 100}, {1, 25}}, 0);
  bandwidth.start(1, Demands{{0, 100}}, 0);
  bandwidth.start(2, Demands{{1, 70}}, 0);
  // The first two halve resource 0, so the first takes an eighth of resource 1.
  EXPECT_DOUBLE_EQ(bandwidth.nextEnd(), 80);
  EXPECT_EQ(bandwidth.finish(), 2);
  EXPECT_DOUBLE_EQ(bandwidth.nextEnd(), 200);
}

TEST(Bandwidth, TheBackgroundGivesWay) {
  Bandwidth bandwidth(1, 2);
  std::array<Bandwidth::Demand, 1> demand = {{{0, 100}}};
  bandwidth.start(0, demand, 0, Bandwidth::Priority::Background);
  bandwidth.start(1, demand, 30);
  EXPECT_DOUBLE_EQ(bandwidth.nextEnd(), 130);
  EXPECT_EQ(bandwidth.finish(), 1);
  EXPECT_DOUBLE_EQ(bandwidth.nextEnd(), 200);
}

TEST_F(Timing, TheArrayHidesLoadsBehindProducts) {
  constexpr int32_t drain = 32 + 64 - 2;
  EXPECT_NEAR(run(blocks(10, F16, 32, 100)), 32 + 10 * 100 + drain, start);
  EXPECT_EQ(recording.steps[0].busy[size_t(Array)], 1000);
  EXPECT_EQ(recording.steps[0].multiplyAdds[size_t(ArrayType::FP16)], 1000 * 2048);
  EXPECT_NEAR(run(blocks(10, I8, 128, 100)), 32 + 10 * 100 + drain, start);
  EXPECT_NEAR(run(blocks(10, F32, 32, 100)), 32 + 10 * 400 + drain, start);
  EXPECT_NEAR(run(blocks(10, F16, 32, 1)), 10 * 32 + 1 + drain, start);
  machine.array.weightBuffers = 1;
  EXPECT_NEAR(run(blocks(10, F16, 32, 100)), 10 * (32 + 100 + drain), start);
}

TEST_F(Timing, TheVectorUnit) {
  auto map = [&](VectorOp op, Type type) {
    return run({Map{op, type, 100, 128, {type, 0, 128, 1}, {Splat(), Splat()}}});
  };
  EXPECT_EQ(map(VectorOp::Add, F32), 1 + 100 + 8);
  EXPECT_EQ(map(VectorOp::Add, I64), 1 + 200 + 8);
  EXPECT_EQ(map(VectorOp::Div, F32), 1 + 400 + 8);
}

TEST_F(Timing, TilesShareDRAMButNotTheirPorts) {
  for (auto [tiles, cycles] : {std::pair{1, 8192}, {2, 8192}, {8, 4 * 8192}}) {
    machine.tiles.columns = tiles;
    EXPECT_NEAR(move({all}), cycles + dramLatency, start);
    EXPECT_EQ(recording.steps[0].dramReadBytes, tiles * mib);
  }
  EXPECT_NEAR(move({all}, /*isOnChip=*/true), 8192 + 20, start);
  EXPECT_EQ(recording.steps[0].dramReadBytes, 0);
}

TEST_F(Timing, AMulticastReadsOnce) {
  machine.tiles.columns = 8;
  Transfer multicast = all;
  multicast.group = 0xff;
  EXPECT_NEAR(move({multicast}), 8192 + dramLatency, start);
  EXPECT_EQ(recording.steps[0].dramReadBytes, mib);
}

TEST_F(Timing, ShortRunsCostWholeBurstsAndACycleEach) {
  EXPECT_NEAR(move({Transfer{.elementBytes = 1, .dimensions = {{1000, 128, 2}, {2, 1, 1}}}}),
              1000 + dramLatency, start);
  EXPECT_EQ(recording.steps[0].dramReadBytes, 64000);
}

TEST_F(Timing, LatencyDelaysOnlyWhoWaits) {
  Program small = {load(0, 0, 1280, 1)};
  auto tenTimes = [](const Program &body) {
    return Program{Loop{r(5), 10}} + body + Program{End()};
  };
  EXPECT_NEAR(move(tenTimes(small)), 100 + dramLatency, start);
  EXPECT_NEAR(move(tenTimes(small + order(Load, Load))), 10 * (10 + dramLatency), start);
}

TEST_F(Timing, EnginesOverlapUnlessOneWaits) {
  Program fetch = {load(0, mib, mib, 1)}, work = blocks(80, F16, 32, 100);
  EXPECT_NEAR(move(fetch + work), 8192 + dramLatency, start);
  Cycles inTurn = move(fetch + order(Load, Array) + work);
  EXPECT_NEAR(inTurn, 8192 + dramLatency + 32 + 8000 + 94, start);
  EXPECT_THAT(recording.timeline, testing::SizeIs(3)); // The load, the products as one, the launch.
  recording.hasValues = false;
  EXPECT_EQ(move(fetch + order(Load, Array) + work), inTurn);
}

TEST_F(Timing, OneDMAEngineServesBothQueues) {
  Transfer out = store(0, mib, mib / 2, 1);
  out.offset = mib / 2;
  Program both = {load(0, 0, mib / 2, 1), out};
  EXPECT_NEAR(move(both), 4096 + dramLatency, start);
  machine.dma.engines = 1;
  EXPECT_NEAR(move(both), 8192 + dramLatency, start);
}

TEST_F(Timing, WeightsAreStagedDuringEarlierLaunches) {
  Kernel kernel = {.program = blocks(80, F16, 32, 100)};
  constexpr Cycles launch = 32 + 8000 + 94, staging = 4096 + dramLatency;
  std::vector<Job> jobs(3, {.kernel = &kernel, .stagedBytes = mib});
  for (auto [room, stalls] : {std::pair{2 * mib, 1}, {mib, 3}}) {
    recording = {.steps = {StepRecord()}};
    Chip chip(machine);
    chip.begin(jobs, room, recording);
    for (size_t count = 0; count < jobs.size(); ++count)
      chip.runNext();
    EXPECT_NEAR(recording.cycles, stalls * staging + 3 * launch, 3 * start);
    EXPECT_DOUBLE_EQ(recording.steps[0].stalled, stalls * staging);
  }
}

TEST_F(Timing, ChipsShareTheirLinks) {
  using testing::DoubleNear;
  using testing::Each;
  constexpr Cycles latency = 2000;
  std::vector<Cycles> together(4);
  EXPECT_THAT(exchange(machine, together, 3200), Each(DoubleNear(300 + latency, 1e-6)));
  EXPECT_THAT(allReduce(machine, together, 3200), Each(DoubleNear(300 + latency, 1e-6)));
  EXPECT_THAT(allReduce(machine, together, 1280000), Each(DoubleNear(2 * (30000 + latency), 1e-6)));
  EXPECT_THAT(exchange(machine, std::vector<Cycles>{9000, 0}, 3200),
              testing::ElementsAre(9000, DoubleNear(9100 + latency, 1e-6)));
}

TEST_F(Timing, AChipStagesWeightsWhileItWaitsForOthers) {
  Kernel kernel;
  Job job = {.kernel = &kernel, .stagedBytes = mib};
  recording.steps.resize(1);
  Chip chip(machine);
  chip.begin({&job, 1}, mib, recording);
  chip.waitUntil(5000);
  chip.runNext();
  EXPECT_EQ(recording.cycles, 5000);
}

} // namespace
} // namespace corbel::npu
