// Sweeps the math expansions against long double, with fused and with unfused multiply-adds.

#include "test/compiler/math/Interpreter.h"

#include <gtest/gtest.h>

#include <numbers>
#include <random>

namespace corbel::test {
namespace {

using Exact = long double;
constexpr int samples = 20000;

template <typename RealType, bool IsFused> struct Mode {
  using Real = RealType;
  static constexpr bool fused = IsFused;
};

template <typename Mode> class Accuracy : public testing::Test {
protected:
  using Real = Mode::Real;
  using Limits = std::numeric_limits<Real>;
  static constexpr bool isF32 = std::is_same_v<Real, float>;

  Interpreter expand(llvm::StringRef operation) {
    return {operation, isF32 ? "f32" : "f64", isF32 ? "f32" : "f64", Mode::fused};
  }

  static Real run(Interpreter &function, Real x, Real y = 0) {
    return fromBits<Real>(function.run(toBits(x), toBits(y)));
  }

  /// In units of the last place. A wrong NaN or sign is infinitely far off.
  static Exact errorOf(Real actual, Exact expected) {
    if (std::isnan(actual) || std::isnan(expected))
      return std::isnan(actual) && std::isnan(expected) ? 0 : INFINITY;
    if (std::signbit(actual) != std::signbit(expected))
      return INFINITY;
    if (std::isinf(actual) && actual == Real(expected))
      return 0;
    int exponent = std::clamp(std::ilogb(expected), Limits::min_exponent - 1, Limits::max_exponent);
    return std::abs(actual - expected) / std::ldexp(Exact(Limits::epsilon()), exponent);
  }

  static std::vector<Real> corners() {
    std::vector<Real> values;
    for (Real x : std::initializer_list<Real>{
             0, Limits::denorm_min(), Limits::min(), 0.25, 0.5, 1 - Limits::epsilon() / 2, 1,
             1 + Limits::epsilon(), 1.5, 2, 2.5, 3, 1e4, 1 / Limits::epsilon() - Real(0.5),
             1 / Limits::epsilon() + 1, Limits::max(), Limits::infinity(), Limits::quiet_NaN()})
      values.insert(values.end(), {x, -x});
    return values;
  }

  Real between(double low, double high) {
    return Real(low + (high - low) * std::ldexp(double(random()), -64));
  }
  Real anyBits() { return fromBits<Real>(random()); }

  /// The corners, and numbers of every magnitude, with most within each of `reaches` of zero.
  std::vector<Real> inputs(std::initializer_list<double> reaches) {
    std::vector<Real> values = corners();
    for (int i = 0; i < samples; ++i) {
      values.push_back(anyBits());
      for (double reach : reaches)
        values.push_back(between(-reach, reach));
    }
    return values;
  }

  void expectWithin(double bound, const std::string &name, Exact (*exact)(Exact),
                    const std::vector<Real> &values) {
    Interpreter function = expand("math." + name + " %x");
    Exact worst = 0;
    for (Real x : values) {
      Exact error = errorOf(run(function, x), exact(x));
      ASSERT_LE(error, bound) << name << " of " << std::hexfloat << x;
      worst = std::max(worst, error);
    }
    RecordProperty(name + "_ulp", std::to_string(worst));
  }

  void expectSaturates(const std::string &name) {
    Interpreter function = expand("math." + name + " %x");
    for (int i = 0; i < samples; ++i)
      ASSERT_LE(std::abs(run(function, between(-20, 20))), 1);
    for (Real x : {Real(20), Limits::max(), Limits::infinity()}) {
      EXPECT_EQ(run(function, x), 1);
      EXPECT_EQ(run(function, -x), -1);
    }
  }

  std::mt19937_64 random{1}; // NOLINT(bugprone-random-generator-seed)
};

using Modes =
    testing::Types<Mode<float, true>, Mode<float, false>, Mode<double, true>, Mode<double, false>>;
TYPED_TEST_SUITE(Accuracy, Modes);

TYPED_TEST(Accuracy, ApproximateExpGivesUpOnlyTheExtremes) {
  using Real = TypeParam::Real;
  Interpreter function = this->expand("math.exp %x fastmath<afn>");
  for (Real x : this->inputs({1, 100})) {
    Real actual = this->run(function, x);
    Exact expected = std::exp(Exact(x));
    if (expected < 0x1p-125)
      ASSERT_TRUE(actual >= 0 && actual <= 0x1p-124) << x;
    else if (expected > 0x1p127)
      ASSERT_GE(actual, 0x1p126) << x;
    else
      ASSERT_LE(this->errorOf(actual, expected), 3) << x;
  }
  EXPECT_EQ(this->run(function, -INFINITY), 0);
  EXPECT_EQ(this->run(function, INFINITY), INFINITY);
}

TYPED_TEST(Accuracy, Exp) { this->expectWithin(3, "exp", expl, this->inputs({2, 110, 760})); }

TYPED_TEST(Accuracy, ExpOfMaskedLogitsIsZeroWithoutUnderflow) {
  using Real = TypeParam::Real;
  Interpreter exp = this->expand("math.exp %x");
  for (Real x : {Real(-1e4), Real(-1e9), std::numeric_limits<Real>::lowest(), Real(-INFINITY)}) {
    EXPECT_EQ(exp.run(toBits(x)), 0U);
    EXPECT_FALSE(exp.underflowed()) << x;
  }
  EXPECT_EQ(this->run(exp, 0), 1);
}

TYPED_TEST(Accuracy, Log) { this->expectWithin(1, "log", logl, this->inputs({1.5, 4, 100})); }

// Relative position buckets truncate a ratio of such logarithms.
TYPED_TEST(Accuracy, LogOfPowersOfTwoIsCorrectlyRounded) {
  using Real = TypeParam::Real;
  Interpreter log = this->expand("math.log %x");
  for (int n = -100; n <= 100; ++n)
    EXPECT_EQ(this->run(log, std::ldexp(Real(1), n)), Real(n * std::numbers::ln2_v<Exact>)) << n;
}

TYPED_TEST(Accuracy, Tanh) {
  this->expectWithin(this->isF32 ? 6 : 3, "tanh", tanhl, this->inputs({1, 10, 25}));
  this->expectSaturates("tanh");
}

TYPED_TEST(Accuracy, Erf) {
  this->expectWithin(this->isF32 ? 7 : 3, "erf", erfl, this->inputs({1, 4, 7}));
  this->expectSaturates("erf");
}

TYPED_TEST(Accuracy, SinAndCos) {
  using Real = TypeParam::Real;
  std::vector<Real> values = this->inputs({7, 1e5, 2e8});
  std::erase_if(values, [](Real x) { return std::isfinite(x) && std::abs(x) > 2e8; });
  // Next to the zeros, the reduction loses the most digits.
  for (int k = 1; k < samples; ++k)
    for (int count : {k, 6007 * k})
      values.push_back(Real(count * std::numbers::pi_v<Exact> / 2));
  this->expectWithin(3, "sin", sinl, values);
  this->expectWithin(3, "cos", cosl, values);

  Interpreter sin = this->expand("math.sin %x");
  for (Real x : this->inputs({}))
    ASSERT_TRUE(!std::isfinite(x) || std::abs(this->run(sin, x)) <= 1) << x;
}

TYPED_TEST(Accuracy, Pow) {
  using Real = TypeParam::Real;
  std::vector<std::pair<Real, Real>> pairs;
  for (Real x : this->corners())
    for (Real y : this->corners())
      pairs.emplace_back(x, y);
  for (int i = 0; i < samples; ++i) {
    pairs.emplace_back(this->anyBits(), this->anyBits());
    pairs.emplace_back(this->between(-9, 9), std::round(this->between(-40, 40)));
    // Results over the whole range, for which the logarithm needs the most digits.
    for (Real x : {this->between(0.5, 2), std::abs(this->anyBits())})
      pairs.emplace_back(x, this->between(-1, 1) * (this->isF32 ? 110 : 760) / std::log(x));
  }
  Interpreter pow = this->expand("math.powf %x, %y");
  for (auto [x, y] : pairs) {
    ASSERT_LE(this->errorOf(this->run(pow, x, y), powl(x, y)), 1)
        << std::hexfloat << x << " to the " << y;
  }
}

TYPED_TEST(Accuracy, PowOfSmallIntegersIsExact) {
  Interpreter pow = this->expand("math.powf %x, %y");
  for (int64_t base = 2; base < 4096; ++base)
    for (int64_t power = base, n = 1; power < (1LL << (this->isF32 ? 24 : 51)); power *= base, ++n)
      ASSERT_EQ(this->run(pow, -base, n), n % 2 ? -power : power) << base << " to the " << n;
}

TYPED_TEST(Accuracy, Rounding) {
  auto values = this->inputs({3, 1e7, 1e16});
  this->expectWithin(0, "roundeven", nearbyintl, values);
  this->expectWithin(0, "floor", floorl, values);
  this->expectWithin(0, "ceil", ceill, values);
}

using llvm::APFloat;

void expectConverts(Interpreter &function, APFloat x, const llvm::fltSemantics &to) {
  uint64_t bits = x.bitcastToAPInt().getZExtValue();
  APFloat actual(to, llvm::APInt(APFloat::getSizeInBits(to), function.run(bits)));
  bool losesInformation = false;
  x.convert(to, APFloat::rmNearestTiesToEven, &losesInformation);
  ASSERT_TRUE(x.isNaN() ? actual.isNaN() : actual.bitwiseIsEqual(x)) << std::hex << bits;
}

/// Widens every 16-bit value, and narrows what lies at and beside each value and each tie.
template <typename Real>
void checkConversions(llvm::StringRef name, const llvm::fltSemantics &narrow) {
  llvm::StringRef wide = std::is_same_v<Real, float> ? "f32" : "f64";
  Interpreter widen("arith.extf %x", name, wide, true), cut("arith.truncf %x", wide, name, true);
  std::mt19937_64 random(1); // NOLINT(bugprone-random-generator-seed)
  for (uint32_t bits = 0; bits <= UINT16_MAX && !testing::Test::HasFailure(); ++bits) {
    APFloat x(narrow, llvm::APInt(16, bits));
    expectConverts(widen, x, APFloat(Real()).getSemantics());
    double value = x.convertToDouble();
    x.next(/*nextDown=*/!x.isNegative());
    double half = (value - x.convertToDouble()) / 2;
    for (Real y : {Real(value), Real(value - half), Real(value + half), fromBits<Real>(random())})
      for (Real near : {y, std::nextafter(y, Real(INFINITY)), std::nextafter(y, Real(-INFINITY))})
        expectConverts(cut, APFloat(near), narrow);
  }
}

TEST(Conversion, F16) {
  checkConversions<float>("f16", APFloat::IEEEhalf());
  checkConversions<double>("f16", APFloat::IEEEhalf());
}

TEST(Conversion, BF16) {
  checkConversions<float>("bf16", APFloat::BFloat());
  checkConversions<double>("bf16", APFloat::BFloat());
}

} // namespace
} // namespace corbel::test
