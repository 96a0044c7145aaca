// Builds random expressions together with their values at many points, and checks every
// simplification and every proof against those values.

#include "dialects/graph/Graph.h"
#include "test/dialects/symbolic/Random.h"

#include "mlir/AsmParser/AsmParser.h"

#include <gtest/gtest.h>

namespace corbel::test {
namespace {

using Kind = Atom::Kind;
constexpr int rounds = 3000;

/// An expression, how it was written, and its value at each point where it has one.
struct Sample {
  Expr e;
  std::string text;
  std::vector<std::optional<int64_t>> values;
};

class ExprTest : public testing::Test {
protected:
  ExprTest() {
    while (points.size() < 150) {
      auto size = [&] { return random.pick<int64_t>({0, 1, 1, 2, 3, 4, 5, 8, 13}); };
      Point point{{{"n", size()}, {"m", size()}}, {}};
      // Where a tensor is empty, its index has no value.
      for (int64_t extent : point(extents))
        point.indices.push_back(extent == 0 ? -1 : random.between(0, extent - 1));
      points.push_back(point);
    }
  }

  Sample leaf(Expr e) {
    Sample sample{e, e.str(), {}};
    for (const Point &point : points)
      sample.values.push_back(e.isConstant() || point(e) >= 0 ? std::optional(point(e))
                                                              : std::nullopt);
    return sample;
  }

  static Sample combine(const Sample &a, const Sample &b, Expr e, const std::string &name,
                        auto function) {
    Sample sample{e, name + "(" + a.text + ", " + b.text + ")", {}};
    for (auto [x, y] : llvm::zip_equal(a.values, b.values))
      sample.values.push_back(x && y ? std::optional<int64_t>(function(*x, *y)) : std::nullopt);
    return sample;
  }

  static Sample apply(Kind kind, const Sample &a, const Sample &b) {
    return combine(a, b, Atom::apply(kind, a.e, b.e), Atom::spelling(kind).str(),
                   [&](int64_t x, int64_t y) { return applyOperation(kind, x, y); });
  }

  Sample generate(int depth) {
    if (depth == 0 || random.oneIn(8)) {
      if (random.oneIn(3))
        return leaf(random.pick({-4, -1, 0, 1, 2, 2, 3, 4, 4, 6, 8, 12}));
      return leaf(random.oneIn(3) ? random.pick({n, m}) : indices[random.between(0, 3)]);
    }
    Sample a = generate(depth - 1), b = generate(random.oneIn(2) ? 0 : depth - 1);
    switch (random.between(0, 9)) {
    case 0:
    case 1:
      return combine(a, b, a.e + b.e, "add", std::plus());
    case 2:
      return combine(a, b, a.e - b.e, "sub", std::minus());
    case 3:
    case 4:
      return combine(a, b, a.e * b.e, "mul", std::multiplies());
    case 5:
    case 6:
    case 7:
      return apply(random.pick({Kind::FloorDiv, Kind::Mod}), a, b);
    case 8:
      return apply(random.pick({Kind::Min, Kind::Max, Kind::Broadcast}), a, b);
    default:
      return combine(a, b, ceilDiv(a.e, b.e), "ceildiv", [](int64_t x, int64_t y) {
        std::optional<int64_t> quotient = applyOperation(Kind::FloorDiv, -x, y);
        return quotient ? std::optional(-*quotient) : std::nullopt;
      });
    }
  }

  Random random;
  Expr n = Expr::symbol("n"), m = Expr::symbol("m");
  Shape extents{n, 4, n + m, 6};
  Index indices = identityMap(extents);
  std::vector<Point> points;
};

TEST_F(ExprTest, SimplifyingKeepsTheValue) {
  for (int round = 0; round < rounds; ++round) {
    Sample sample = generate(4);
    Expr e = sample.e, recombined = recombine(e);
    for (auto [point, value] : llvm::zip_equal(points, sample.values)) {
      if (!value)
        continue;
      ASSERT_EQ(point(e), *value) << sample.text << " became " << e.str();
      ASSERT_EQ(point(recombined), *value) << e.str() << " became " << recombined.str();
      ASSERT_TRUE(e.range().low <= *value && *value <= e.range().high) << sample.text;
      ASSERT_EQ(e.divisor() == 0 ? *value : *value % e.divisor(), 0) << sample.text;
    }
  }
}

TEST_F(ExprTest, AnswersHoldEverywhere) {
  int decided = 0;
  for (int round = 0; round < rounds; ++round) {
    Sample a = generate(3), b = generate(2);
    auto check = [&](Answer answer, const char *relation, auto holds) {
      if (answer == Answer::Unknown)
        return;
      ++decided;
      for (auto [x, y] : llvm::zip_equal(a.values, b.values))
        ASSERT_TRUE(!x || !y || holds(*x, *y) == (answer == Answer::Yes))
            << a.text << relation << b.text << " is not so for " << *x << " and " << *y;
    };
    check(isLess(a.e, b.e), " < ", std::less());
    check(isLessEqual(a.e, b.e), " <= ", std::less_equal());
    check(isEqual(a.e, b.e), " == ", std::equal_to());
    ASSERT_FALSE(HasFailure());
  }
  EXPECT_GT(decided, rounds / 2);
}

TEST_F(ExprTest, SubstitutingEveryVariableGivesTheValue) {
  for (int round = 0; round < rounds; ++round) {
    Sample sample = generate(4);
    size_t k = round % points.size();
    Expr value = sample.e.substitute([&](const Atom &atom) { return Expr(points[k](atom)); });
    ASSERT_TRUE(!sample.values[k] || value == *sample.values[k]) << sample.text;
  }
}

TEST_F(ExprTest, StridesAreLinear) {
  for (int round = 0; round < rounds; ++round) {
    Expr e = generate(3).e;
    std::optional<Expr> stride = e.strideAlong(indices[1]);
    if (!stride)
      continue;
    Point point = points[round % points.size()], next = point;
    ++next.indices[1];
    ASSERT_EQ(next(e) - point(e), point(*stride)) << e.str();
  }
}

TEST_F(ExprTest, PrintedFormsParseToTheSameValue) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  context.loadDialect<graph::GraphDialect>();
  for (int round = 0; round < rounds / 10; ++round) {
    Sample sample = generate(3);
    auto parsed = llvm::cast_or_null<graph::ExprAttr>(
        mlir::parseAttribute("#graph.expr<" + sample.e.str() + ">", &context));
    ASSERT_TRUE(parsed) << sample.e.str();
    for (auto [point, value] : llvm::zip_equal(points, sample.values))
      ASSERT_TRUE(!value || point(parsed.getValue()) == *value) << sample.e.str();
  }
}

TEST_F(ExprTest, ProvesWhatShapesNeed) {
  Expr row = Expr::index(0, n), column = Expr::index(1, m), lane = Expr::index(1, 64);
  EXPECT_TRUE(floorDiv(64 * row + lane, 64) == row);
  EXPECT_TRUE(mod(64 * row + lane, 16) == mod(lane, 16));
  EXPECT_TRUE(floorDiv(m * row + column, m) == row);
  EXPECT_EQ(isLess(m * row + column, n * m), Answer::Yes);
  EXPECT_EQ(isLess(Expr::index(0, min(n, 512)), 512), Answer::Yes);
  EXPECT_EQ(isLess(0, n), Answer::Unknown);
}

TEST_F(ExprTest, CopesWithTheLimitsOfInt64) {
  EXPECT_TRUE(min(n, INT64_MAX) == n);
  EXPECT_TRUE(max(-n, INT64_MIN) == -n);
  EXPECT_EQ(isLess(n + 1, INT64_MAX), Answer::Yes);
  EXPECT_TRUE(floorDiv(INT64_MIN, -1) == INT64_MIN);
  EXPECT_TRUE(floorDiv(INT64_MIN, -2) == int64_t(1) << 62);
  EXPECT_TRUE(floorDiv(5, INT64_MIN) == -1);
  EXPECT_TRUE(mod(INT64_MIN, -1) == 0);
  EXPECT_TRUE(ceilDiv(INT64_MAX, 2) == int64_t(1) << 62);
  EXPECT_TRUE(ceilDiv(5, INT64_MAX) == 1);
}

} // namespace
} // namespace corbel::test
