// Checks index maps between random shapes, symbolic ones too, element by element.

#include "dialects/symbolic/Syntax.h"
#include "test/dialects/symbolic/Random.h"

#include <gtest/gtest.h>

namespace corbel::test {
namespace {

constexpr int rounds = 1000;

class IndexMapTest : public testing::Test {
protected:
  Shape factors() {
    Shape shape;
    for (int64_t count = random.between(0, 4); count > 0; --count)
      shape.push_back(random.pick<Expr>({1, 2, 2, 3, 4, n, m, n + m}));
    return shape;
  }

  /// Multiplies runs of neighbours together, and puts in some ones.
  Shape regroup(ShapeRef factors) {
    Shape shape;
    for (Expr factor : factors) {
      if (shape.empty() || random.oneIn(2))
        shape.append(random.oneIn(5) ? 2 : 1, 1);
      shape.back() *= factor;
    }
    return shape;
  }

  Shape shuffled(ShapeRef shape) { return permute(shape, random.permutation(shape.size())); }

  static Index reshaping(ShapeRef source, ShapeRef result) {
    return delinearize(linearize(identityMap(result), result), source);
  }

  static Index transposing(ShapeRef source, llvm::ArrayRef<int64_t> order) {
    Index map(order.size());
    for (auto [axis, index] : llvm::zip_equal(order, identityMap(permute(source, order))))
      map[axis] = index;
    return map;
  }

  /// Visits each position of `shape`, for one choice of the symbols.
  void forEachPoint(ShapeRef shape, llvm::function_ref<void(const Point &, int64_t offset)> visit) {
    Point point{{{"n", random.between(1, 3)}, {"m", random.between(1, 3)}}, {}};
    for (int64_t offset = 0; offset < point(product(shape)) && !HasFailure(); ++offset) {
      point.indices = indexOf(offset, point(shape));
      visit(point, offset);
    }
  }

  Random random;
  Expr n = Expr::symbol("n"), m = Expr::symbol("m");
};

TEST_F(IndexMapTest, DelinearizeUndoesLinearize) {
  for (int round = 0; round < rounds; ++round) {
    Shape shape = regroup(factors());
    Index index = identityMap(shape);
    ASSERT_EQ(toString(delinearize(linearize(index, shape), shape)), toString(index))
        << toString(shape);
    Expr offset = Expr::index(0, product(shape));
    ASSERT_EQ(linearize(delinearize(offset, shape), shape).str(), offset.str()) << toString(shape);
  }
}

TEST_F(IndexMapTest, ReshapesKeepTheOrder) {
  for (int round = 0; round < rounds; ++round) {
    Shape parts = factors(), source = regroup(parts), result = regroup(shuffled(parts));
    SCOPED_TRACE(toString(source) + " as " + toString(result));
    Index map = reshaping(source, result);
    forEachPoint(result, [&](const Point &point, int64_t offset) {
      EXPECT_EQ(point(map), indexOf(offset, point(source)));
    });
    ASSERT_TRUE(isReshapeMap(map, source, result)) << toString(map);
  }
}

TEST_F(IndexMapTest, SplittingAndMergingCancel) {
  for (int round = 0; round < rounds; ++round) {
    Shape parts = factors(), source = regroup(parts), result = regroup(parts);
    Index both = applyMap(reshaping(source, result), reshaping(result, source));
    ASSERT_TRUE(isReshapeMap(both, source, source))
        << toString(source) << " through " << toString(result) << " is " << toString(both);
  }
}

TEST_F(IndexMapTest, PermutationsAreRecognized) {
  for (int round = 0; round < rounds; ++round) {
    Shape source = factors();
    auto order = random.permutation(source.size());
    Index map = transposing(source, order);
    auto found = asPermutation(map, source, permute(source, order));
    ASSERT_TRUE(found) << toString(map);
    ASSERT_EQ(toString(transposing(source, *found)), toString(map));
  }
  EXPECT_FALSE(asPermutation(identityMap({2, 3}), {2, 4}, {2, 3}));
  EXPECT_FALSE(asPermutation(reshaping({2, 3}, {3, 2}), {2, 3}, {3, 2}));
}

TEST_F(IndexMapTest, InversesUndoAReshapeAndATransposition) {
  for (int round = 0; round < rounds; ++round) {
    Shape parts = factors(), source = regroup(parts), middle = regroup(parts);
    auto order = random.permutation(middle.size());
    Shape result = permute(middle, order);
    Index map = applyMap(reshaping(source, middle), transposing(middle, order));
    SCOPED_TRACE(toString(source) + " at " + toString(map) + " as " + toString(result));
    std::optional<Index> inverse = invertMap(map, source, result);
    ASSERT_TRUE(inverse);
    forEachPoint(result, [&](const Point &point, int64_t) {
      EXPECT_EQ((Point{point.symbols, point(map)})(*inverse), point.indices);
    });
  }
  EXPECT_FALSE(invertMap({Expr::index(0, 3), 0}, {3, 2}, {3, 2}));
  EXPECT_FALSE(invertMap({3 - Expr::index(0, 4)}, {4}, {4}));
}

TEST_F(IndexMapTest, ComposingReadsWhatEachMapInTurnWould) {
  for (int round = 0; round < rounds; ++round) {
    Shape parts = factors(), source = regroup(parts), shape = source;
    std::vector<Index> maps;
    Index composed = identityMap(source);
    for (int step = 0; step < 2; ++step) {
      Shape middle = regroup(random.oneIn(2) ? parts : shuffled(parts));
      auto order = random.permutation(middle.size());
      maps.insert(maps.end(), {reshaping(shape, middle), transposing(middle, order)});
      shape = permute(middle, order);
    }
    for (const Index &map : maps)
      composed = applyMap(composed, map);
    bool isReshape = isReshapeMap(composed, source, shape);
    forEachPoint(shape, [&](const Point &point, int64_t offset) {
      Point inner = point;
      for (const Index &map : llvm::reverse(maps))
        inner.indices = inner(map);
      EXPECT_EQ(point(composed), inner.indices) << toString(composed);
      EXPECT_TRUE(!isReshape || offsetOf(inner.indices, point(source)) == offset);
    });
  }
}

} // namespace
} // namespace corbel::test
