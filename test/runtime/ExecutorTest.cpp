// The shape program and the memory planner.

#include "runtime/executor/MemoryPlanner.h"
#include "runtime/executor/Shapes.h"
#include "runtime/support/Text.h"
#include "test/runtime/Fixtures.h"

#include <cmath>

namespace corbel::test {
namespace {

using namespace runtime;

std::optional<int64_t> evaluate(ShapeOp op, int64_t lhs, int64_t rhs) {
  artifact::EntryPointT entry;
  entry.shapeProgram = {{ShapeOp::Symbol, 0, 0, 0}, {ShapeOp::Constant, 0, 0, rhs}, {op, 0, 1, 0}};
  entry.symbols = {"n"};
  Shapes shapes(entry);
  shapes.bind(0, lhs);
  return shapes.find(2);
}

TEST(ShapeProgram, AgreesWithRealArithmetic) {
  for (int64_t a = -7; a <= 7; ++a)
    for (int64_t b : {-3, -2, -1, 1, 2, 3}) {
      auto quotient = static_cast<int64_t>(std::floor(double(a) / double(b)));
      EXPECT_EQ(evaluate(ShapeOp::FloorDiv, a, b), quotient);
      EXPECT_EQ(evaluate(ShapeOp::Mod, a, b), a - quotient * b);
      EXPECT_EQ(evaluate(ShapeOp::Min, a, b), a < b ? a : b);
      EXPECT_EQ(evaluate(ShapeOp::Max, a, b), a < b ? b : a);
    }
}

TEST(ShapeProgram, HasNoResultWhereTheHardwareWouldWrapOrTrap) {
  EXPECT_EQ(evaluate(ShapeOp::Add, INT64_MAX, 1), std::nullopt);
  EXPECT_EQ(evaluate(ShapeOp::Mul, 1LL << 32, 1LL << 31), std::nullopt);
  EXPECT_EQ(evaluate(ShapeOp::FloorDiv, 1, 0), std::nullopt);
  EXPECT_EQ(evaluate(ShapeOp::Mod, 1, 0), std::nullopt);
  EXPECT_EQ(evaluate(ShapeOp::FloorDiv, INT64_MIN, -1), std::nullopt);
  EXPECT_EQ(evaluate(ShapeOp::Mod, INT64_MIN, -1), 0);
}

TEST(ShapeProgram, PrintsFormulasOfBoundedLength) {
  artifact::EntryPointT entry;
  entry.symbols = {"n"};
  entry.shapeProgram = {{ShapeOp::Symbol, 0, 0, 0},
                        {ShapeOp::Constant, 0, 0, -2},
                        {ShapeOp::Add, 0, 1, 0},
                        {ShapeOp::Mul, 0, 2, 0},
                        {ShapeOp::Min, 3, 2, 0}};
  EXPECT_EQ(formatShapeValue(entry, 4), "min(n * (n - 2), n - 2)");
  for (uint32_t last = 4; last < 100000; ++last)
    entry.shapeProgram.emplace_back(ShapeOp::Add, last, last, 0);
  EXPECT_LT(formatShapeValue(entry, 100000).size(), 500U);
}

TEST(MemoryPlanner, AlternatesBetweenTwoPlacesAlongAChain) {
  std::vector<LiveBuffer> chain(200000);
  for (size_t step = 0; step < chain.size(); ++step)
    chain[step] = {1000, step, step + 1};
  EXPECT_THAT(planArena(chain).blockBytes, ElementsAre(2048));
  EXPECT_THAT(planArena(chain, 2000).blockBytes, ElementsAre(1024, 1024));
  EXPECT_THAT(planArena(std::span(chain).first(3), 0).blockBytes, ElementsAre(0, 1000, 1000, 1000));
}

TEST(MemoryPlanner, PrefersWhatWasFreedLast) {
  // Three holes, kept apart by live buffers. The middle one is neither lowest nor tightest.
  ArenaLayout layout = planArena(std::vector<LiveBuffer>{
      {512, 0, 6}, {64, 1, 9}, {1024, 2, 7}, {64, 3, 9}, {512, 4, 5}, {512, 8, 9}});
  EXPECT_EQ(layout.places[5].offset, layout.places[2].offset);
}

TEST(MemoryPlanner, NeverOverlapsLiveBuffersAndWastesLittle) {
  std::mt19937 random = seededRandom();
  for (int trial = 0; trial < 600; ++trial) {
    std::vector<LiveBuffer> buffers(1 + random() % 120);
    std::vector<uint64_t> liveBytes(200);
    for (LiveBuffer &buffer : buffers) {
      size_t first = random() % 100;
      size_t length = random() % (random() % 8 == 0 ? 100 : 4);
      buffer = {random() % (uint64_t{1} << random() % 20), first, first + length};
      for (size_t step = first; step <= buffer.lastStep; ++step)
        liveBytes[step] += (buffer.bytes + 63) / 64 * 64;
    }

    uint64_t limit = trial < 300 ? UINT64_MAX : random() % (uint64_t{1} << random() % 22);
    auto [places, blockBytes] = planArena(buffers, limit);
    if (limit == UINT64_MAX)
      EXPECT_THAT(blockBytes, ElementsAre(testing::Le(3 * std::ranges::max(liveBytes))));
    for (size_t i = 0; i < buffers.size(); ++i) {
      auto [block, offset] = places[i];
      ASSERT_EQ(offset % 64, 0U);
      ASSERT_LE(offset + buffers[i].bytes, blockBytes[block]);
      ASSERT_LE(blockBytes[block], std::max(limit, buffers[i].bytes));
      for (size_t j = 0; j < i; ++j) {
        const LiveBuffer &a = buffers[i], &b = buffers[j];
        bool meetInTime = a.firstStep <= b.lastStep && b.firstStep <= a.lastStep;
        bool meetInSpace =
            block == places[j].block && std::max(offset, places[j].offset) <
                                            std::min(offset + a.bytes, places[j].offset + b.bytes);
        ASSERT_FALSE(meetInTime && meetInSpace) << "trial " << trial;
      }
    }
  }
}

TEST(Text, EscapesAllThatCouldUpsetATerminal) {
  EXPECT_EQ(printable("größe 日本 🙂"), "größe 日本 🙂");
  EXPECT_EQ(printable(std::string("\x1b[0m\0\x7f", 6)), R"(\x1b[0m\x00\x7f)");
  EXPECT_EQ(printable("\xc2\x9b \xc0\xaf \xed\xa0\x80 \xff \xe2\x82"),
            R"(\xc2\x9b \xc0\xaf \xed\xa0\x80 \xff \xe2\x82)");
}

} // namespace
} // namespace corbel::test
