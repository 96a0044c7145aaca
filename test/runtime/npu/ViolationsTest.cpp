// Overflows, missing waits and deadlocks, each beside the nearest program that is right.

#include "test/runtime/npu/Programs.h"

namespace corbel::npu {
namespace {

using enum Engine;
using enum Type;

class Violations : public Simulation {
protected:
  auto running(const Program &program) {
    return
        [this, program] { run(program, {bufferOf(data), {bufferOf(constants).bytes, 0, true}}); };
  }

  static Map negate(View result, View source, int32_t rows = 1) {
    return {VectorOp::Negate, F32, rows, 4, result, {source}};
  }

  std::vector<float> data = std::vector<float>(16), constants = data;
  const View first = {F32, 0, 0, 1}, second = {F32, 16, 0, 1};
};

TEST_F(Violations, OverflowOfTheScratchpad) {
  constexpr int32_t end = 4 << 20;
  EXPECT_NO_THROW(running({load(0, end - 64, 16)})());
  EXPECT_THAT(running({load(0, end - 60, 16)}),
              violates("in kernel \"test\", at step 0: overflow: it uses bytes 4194244 to 4194307 "
                       "of a scratchpad of 4194304\n  tile 0, instruction 0: load: dma"));
  EXPECT_THAT(running({negate(second, {F32, 8, 0, -1})}), violates("bytes -4 to 11"));
  EXPECT_THAT(running({Constant{r(5), int64_t{1} << 62}, negate(second, {F32, 0, 0, r(5)})}),
              violates("overflow"));
  EXPECT_THAT(running({load(0, 2, 1)}), violates("address 2 is not a multiple of 4"));
}

TEST_F(Violations, OverflowOfABuffer) {
  for (bool hasValues : {true, false}) {
    recording.hasValues = hasValues;
    EXPECT_THAT(running({load(0, 0, 17)}), violates("element 16 of buffer 0, which has 16"));
  }
  Transfer masked = load(0, 0, 17);
  masked.guards = {{15, {-1}}};
  EXPECT_NO_THROW(running({masked})());
  EXPECT_THAT(running({store(1, 0, 1)}), violates("an input or a weight"));
}

TEST_F(Violations, WhatTheArrayCannotTake) {
  EXPECT_NO_THROW(running({LoadWeights{{I8}, 128, 64}})());
  EXPECT_THAT(running({LoadWeights{{F16}, 33, 64}}), violates("33 x 64 weights do not fit"));
  EXPECT_THAT(running({Multiply{second, first, 1}}), violates("no weights"));
  EXPECT_THAT(running({LoadWeights{{F16}, 1, 1}, Multiply{second, first, 1}}),
              violates("do not go with fp16"));
  machine.array.rates[size_t(ArrayType::BF16)] = 0;
  EXPECT_THAT(running({LoadWeights{{BF16}, 1, 1}}), violates("has no bf16"));
}

TEST_F(Violations, AReadThatDoesNotWait) {
  Program fetch = {load(0, 0, 4)}, use = {negate(second, first)};
  EXPECT_NO_THROW(running(fetch + order(Load, Vector) + use)());
  EXPECT_THAT(
      running(fetch + use),
      violates("missing wait: nothing orders two uses of byte 0 of the scratchpad of tile 0"));
  // The data has long arrived, but only by luck.
  EXPECT_THAT(running(fetch + Program{Loop{r(5), 10000}, End()} + use),
              violates("written by tile 0, instruction 0"));
  // It waits for the signal before.
  EXPECT_THAT(running(order(Load, Vector) + fetch + use), violates("missing wait"));
}

TEST_F(Violations, ABufferThatIsReusedTooSoon) {
  Program once = Program{load(0, 0, 4)} + order(Load, Vector) + Program{negate(second, first)};
  EXPECT_THAT(running(once + once), violates("missing wait"));
  EXPECT_NO_THROW(running(once + order(Vector, Load) + once)());
  EXPECT_NO_THROW(running(once + order(Vector, Store) + order(Store, Load) + once)());
}

TEST_F(Violations, AWriteWaitsForEveryReader) {
  Program readers = {negate(second, first), store(0, 0, 4)};
  EXPECT_THAT(running(readers + order(Store, Load) + Program{load(1, 0, 4)}),
              violates("read by tile 0, instruction 0"));
  EXPECT_NO_THROW(
      running(readers + order(Store, Load) + order(Vector, Load) + Program{load(1, 0, 4)})());
}

TEST_F(Violations, TilesThatWriteTheSameByte) {
  machine.tiles.columns = 2;
  Transfer interleaved = store(0, 0, 8, 1);
  interleaved.offset = tileRegister;
  EXPECT_THAT(running({interleaved}), violates("byte 1 of buffer 0"));
  interleaved.dimensions[0].farStride = 2;
  EXPECT_NO_THROW(running({interleaved})());
}

TEST_F(Violations, AResultThatOverlapsItsSource) {
  EXPECT_NO_THROW(running({negate(first, first)})());
  EXPECT_NO_THROW(running({negate({F32, 16, 8, 1}, {F32, 0, 8, 1}, 3)})());
  EXPECT_THAT(running({negate({F32, 12, 8, 1}, {F32, 0, 8, 1}, 3)}), violates("overlaps"));
}

TEST_F(Violations, Deadlocks) {
  EXPECT_THAT(
      running({Wait{Load, 0, 1}, Signal{Load, 1, r(5)}, Wait{Array, 1, 1}, Signal{Array, 0, r(5)}}),
      violates("deadlock: 2 engines wait for ever\n  tile 0, instruction 0: load: wait s0 >= 1 "
               "(for 1, and it is 0)"));
  // The signal is behind more instructions than the queue holds.
  Program late = {Wait{Vector, 0, 1}, negate(first, first), negate(first, first),
                  Signal{Load, 0, r(5)}};
  EXPECT_NO_THROW(running(late)());
  machine.sequencer.queueDepth = 2;
  EXPECT_THAT(running(late), violates("deadlock"));
}

TEST_F(Violations, Multicasts) {
  machine.tiles.columns = 2;
  Transfer multicast = load(0, 0, 4);
  multicast.group = 0b11;
  EXPECT_THAT(running(onTile(1, {multicast})), violates("for the rest of group 3"));
  multicast.offset = tileRegister;
  EXPECT_THAT(running({multicast}), violates("other elements"));
  multicast.group = 0b111;
  EXPECT_THAT(running({multicast}), violates("the group 7"));
}

} // namespace
} // namespace corbel::npu
