// Which work gets a graph, and which keeps one.

#include "runtime/drivers/gpu/GraphCache.h"

#include <gtest/gtest.h>

namespace corbel::test {
namespace {

using runtime::gpu::GraphCache;

class Graphs : public testing::Test {
protected:
  /// Does what a queue does with the work `first` to `last`. Returns how many graphs that built.
  size_t run(uint64_t first, uint64_t last) {
    size_t built = 0;
    for (uint64_t work = first; work <= last; ++work)
      if (cache.find({&work, 1}).isRepeated) {
        cache.insert({&work, 1}, nullptr);
        ++built;
      }
    return built;
  }

  GraphCache cache;
};

TEST_F(Graphs, AreBuiltOnlyForWhatComesAgain) {
  EXPECT_EQ(run(1, 5000), 0U);
  EXPECT_EQ(run(4999, 5001), 2U);
  EXPECT_EQ(run(4999, 5000), 0U);
}

TEST_F(Graphs, StayThroughACycleThatDoesNotFit) {
  constexpr uint64_t length = 3 * GraphCache::capacity;
  EXPECT_EQ(run(1, length), 0U);
  EXPECT_EQ(run(1, length), GraphCache::capacity);
  for (int round = 0; round < 3; ++round)
    EXPECT_EQ(run(1, length), 0U);
}

TEST_F(Graphs, GiveWayOnceTheyAreUnused) {
  constexpr uint64_t full = GraphCache::capacity;
  run(1, full);
  EXPECT_EQ(run(1, full), full);
  run(2, full + 1);
  EXPECT_EQ(run(2, full + 1), 1U);
  EXPECT_EQ(run(2, full + 1), 0U);
  EXPECT_TRUE(cache.isFull());
}

} // namespace
} // namespace corbel::test
