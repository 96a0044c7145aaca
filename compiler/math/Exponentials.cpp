// exp, log and pow.

#include "compiler/math/Coefficients.h"
#include "compiler/math/Functions.h"

#include <numbers>

using llvm::ArrayRef;

namespace corbel::expansion {
namespace {

using namespace coefficients;

/// The unevaluated sum of a number and a far smaller one: half as many digits again as a float has.
struct Extended {
  Number high, low;

  Number rounded() const { return high + low; }

  /// The same value, with so few bits in `high` that the product of two such is exact.
  Extended shortened() const {
    int64_t mask = -(int64_t(1) << (high.fractionBits() / 2 + 1));
    Number leading = (high.bits() & mask).asFloat(high.elementType());
    return {leading, high - leading + low};
  }
};

Extended exactly(Number x) { return {x, x.constant(0.0)}; }

/// `larger` is zero, or has an exponent no lower than that of `smaller`.
Extended exactSum(Number larger, Number smaller) {
  Number sum = larger + smaller;
  return {sum, smaller - (sum - larger)};
}

Extended operator+(Extended larger, Extended smaller) {
  Extended sum = exactSum(larger.high, smaller.high);
  return {sum.high, sum.low + larger.low + smaller.low};
}

Extended operator*(Extended x, Extended y) {
  Extended a = x.shortened(), b = y.shortened();
  return {a.high * b.high, fma(a.high, b.low, a.low * y.rounded())};
}

/// ln 2 in two parts, the first so short that its product with any exponent is exact.
std::pair<double, double> splitLn2(Number like) {
  return like.isF32() ? std::pair(0x1.62e4p-1, 0x1.7f7d1cf79abcap-20)
                      : std::pair(0x1.62e42fefa2p-1, 0x1.9ef35793c7673p-41);
}

/// exp(x) = exp(r) × 2ⁿ, with r = x - n ln 2 in [-ln 2 / 2, ln 2 / 2].
class ExpReduction {
public:
  /// At the lower bound both halves of 2ⁿ have an exponent field of zero, so the result is zero and
  /// nothing has underflowed, which many processors do slowly. The upper bound overflows.
  explicit ExpReduction(Number unbounded)
      : x(clamp(unbounded, -2 * unbounded.exponentBias() * std::numbers::ln2,
                (unbounded.exponentBias() + 2) * std::numbers::ln2)),
        shift(roundingShift(x) + 2 * x.exponentBias()), shifted(fma(x, std::numbers::log2e, shift)),
        n(shifted - shift) {}

  Number remainder() const { return fma(n, -splitLn2(x).second, exactPart()); }
  Extended extendedRemainder(Number correction) const {
    return exactSum(exactPart(), fma(n, -splitLn2(x).second, correction));
  }

  /// Multiplies by 2ⁿ in two steps, because 2ⁿ alone is out of range before the product is.
  Number scale(Number y) const {
    Number bothExponents = shifted.bits();
    Number first = bothExponents >> 1 << x.fractionBits();
    Number second = (bothExponents << x.fractionBits()) - first;
    Number partly = y * first.asFloat(x.elementType());
    return partly * second.asFloat(x.elementType());
  }

private:
  Number exactPart() const { return fma(n, -splitLn2(x).first, x); }

  Number x;
  double shift;
  Number shifted, n;
};

/// (exp(r) - 1 - r) / r²
Number expTail(Number r) {
  return polynomial(r, r.isF32() ? ArrayRef(expTailF32) : ArrayRef(expTailF64));
}

/// exp(x + correction), with all but a small part of its error in the last rounding.
Number preciseExp(Number x, Number correction) {
  ExpReduction reduction(x);
  auto [r, rest] = reduction.extendedRemainder(correction);
  Extended leading = exactSum(r.constant(1.0), r);
  Number small = fma(rest, leading.high, leading.low);
  Number square = r * r;
  return reduction.scale(leading.high + fma(square, expTail(r), small));
}

/// x = (1 + f) × 2ⁿ, with 1 + f in [√½, √2).
struct LogReduction {
  Number n, f;
};

LogReduction reduceLog(Number x) {
  int fraction = x.fractionBits(), bias = x.exponentBias();
  Number isDenormal = x < std::ldexp(1.0, 1 - bias);
  Number bits = select(isDenormal, x * std::ldexp(1.0, fraction), x).bits();
  // Moving √½ to 1 makes the exponent field step where n should.
  int64_t one = int64_t(bias) << fraction;
  auto gap = int64_t(std::ldexp(2 - std::numbers::sqrt2, fraction));
  Number field = (bits + gap) >> fraction;
  Number mantissa = (bits - (field << fraction) + one).asFloat(x.elementType());
  Number biased = field.to(x.getBuilder().getI32Type()).to(x.elementType());
  return {biased - select(isDenormal, x.constant(double(bias + fraction)), bias), mantissa - 1};
}

/// With s = f / (2 + f) and z = s², log(1 + f) = 2s + s³ (2/3 + logTail(z)).
Number logTail(Number z) {
  return z * polynomial(z, z.isF32() ? ArrayRef(logTailF32) : ArrayRef(logTailF64));
}

/// The logarithm of a finite `x` above zero.
Extended preciseLog(Number x) {
  auto [n, f] = reduceLog(x);
  Extended two = exactly(x.constant(2.0)), divisor = exactSum(two.high, f);
  Number quotient = f / divisor.high;
  Extended product = exactly(quotient) * divisor;
  Extended s{quotient, (f - product.high - product.low) / divisor.high};

  Extended z = s * s;
  double twoThirds = x.isF32() ? float(2.0 / 3) : 2.0 / 3;
  Extended series{x.constant(twoThirds), x.constant(std::fma(-3, twoThirds, 2) / 3)};
  series = series + exactly(logTail(z.rounded()));
  Extended ofMantissa = s * (two + z * series);
  auto [ln2High, ln2Low] = splitLn2(x);
  return Extended{n * ln2High, n * ln2Low} + ofMantissa;
}

Number isInteger(Number x) { return roundEven(x) == x; }

} // namespace

Number exp(Number x) {
  ExpReduction reduction(x);
  Number r = reduction.remainder();
  Number slope = x.isF32() ? polynomial(r, expSlopeF32) : fma(r, expTail(r), 1);
  return reduction.scale(fma(r, slope, 1));
}

Number quickExp(Number x) {
  if (!x.isF32())
    return exp(x);
  // At the bounds the exponent field of 2ⁿ is all zeros or all ones.
  int bias = x.exponentBias();
  x = clamp(x, -bias * std::numbers::ln2, (bias + 1) * std::numbers::ln2);
  Number shifted = fma(x, std::numbers::log2e, roundingShift(x) + bias);
  Number n = shifted - (roundingShift(x) + bias);
  Number r = fma(n, -splitLn2(x).second, fma(n, -splitLn2(x).first, x));
  Number power = (shifted.bits() << x.fractionBits()).asFloat(x.elementType());
  return fma(r, polynomial(r, expSlopeF32), 1) * power;
}

Number log(Number x) {
  auto [n, f] = reduceLog(x);
  auto [ln2High, ln2Low] = splitLn2(x);
  Number s = f / (2 + f), z = s * s, halfSquare = 0.5 * f * f;
  // 2s = f - f²/2 + s f²/2, which leaves only small terms to suffer from the division's error.
  Number small = fma(s, fma(z, logTail(z) + 2.0 / 3, halfSquare), n * ln2Low);
  Number result = fma(n, ln2High, f - (halfSquare - small));
  result = select(x < HUGE_VAL, result, x);
  result = select(x == 0, -HUGE_VAL, result);
  return select(x < 0, NAN, result);
}

Number pow(Number x, Number y) {
  Number base = abs(x);
  Number isOrdinary = (base > 0) & (base < HUGE_VAL);
  // Any base but 1 has overflowed or vanished long before y is this large.
  double limit = std::ldexp(1.0, x.fractionBits() + 12);
  Extended product = exactly(clamp(y, -limit, limit)) * preciseLog(base);
  auto [exponent, correction] = exactSum(product.high, product.low);
  exponent = select(isOrdinary, exponent, y * select(base == 0, -HUGE_VAL, base));
  // A correction is this large only beside an exponent that exp is about to clamp.
  Number magnitude = preciseExp(exponent, clamp(correction, -0x1p-10, 0x1p-10));

  Number isWhole = isInteger(y), isOdd = isWhole & (roundEven(0.5 * y) != 0.5 * y);
  Number result = select(isOdd, copySign(magnitude, x), magnitude);
  result = select(isWhole, result, select(isOrdinary & (x < 0), NAN, result));
  return select((y == 0) | (x == 1), 1, result);
}

} // namespace corbel::expansion
