// Conversions between f32 and the floats of 8 bits or fewer, which no target has.

#include "compiler/math/Functions.h"
#include "dialects/graph/Elements.h"

using namespace mlir;

namespace corbel::expansion {
namespace {

constexpr int wideFraction = 23, wideBias = 127;

/// How a float with a sign and denormals lies within f32.
struct Format {
  explicit Format(FloatType type)
      : type(type), fraction(int(type.getFPMantissaWidth()) - 1),
        leastExponent(APFloat::semanticsMinExponent(type.getFloatSemantics())),
        signPosition(int(type.getWidth()) - 1), sign(1 << signPosition) {}

  int64_t codeOf(double value) const {
    return int64_t(roundTo(type, value).bitcastToAPInt().getZExtValue());
  }
  int64_t largestCode() const {
    return int64_t(APFloat::getLargest(type.getFloatSemantics()).bitcastToAPInt().getZExtValue());
  }
  /// What the exponents' fields differ by, in f32's position.
  int64_t rebias() const { return int64_t(wideBias - 1 + leastExponent) << wideFraction; }
  double denormalStep() const { return std::ldexp(1.0, leastExponent - fraction); }
  /// Some formats spend the code of -0 on NaN.
  bool hasNegativeZero() const { return codeOf(-0.0) != 0; }

  FloatType type;
  int fraction, leastExponent, signPosition;
  int64_t sign;
};

/// E8M0 is f32's exponent alone, but for its first code, which is 2^-127, and its last, NaN.
Number fromExponent(Number code) {
  Number isEnd = (code == 0) | (code == 0xff), bits = code << wideFraction;
  return select(isEnd, bits | (1 << (wideFraction - 1)), bits)
      .asFloat(code.getBuilder().getF32Type());
}

} // namespace

Number fromMinifloat(Number byte, FloatType type) {
  Type f32 = byte.getBuilder().getF32Type();
  Number code = byte.to(byte.getBuilder().getI32Type());
  if (isa<Float8E8M0FNUType>(type))
    return fromExponent(code);
  Format format(type);
  Number magnitude = code & (format.sign - 1);
  Number normal = ((magnitude << (wideFraction - format.fraction)) + format.rebias()).asFloat(f32);
  Number denormal = magnitude.to(f32) * format.denormalStep();
  Number value = select(magnitude < (1 << format.fraction), denormal, normal);
  if (!format.hasNegativeZero())
    value = select(code == format.sign, double(NAN), value);
  if (format.largestCode() < format.sign - 1)
    value = select(magnitude > format.largestCode(), double(NAN), value);
  if (APFloat::semanticsHasInf(type.getFloatSemantics()))
    value = select(magnitude == format.codeOf(HUGE_VAL), HUGE_VAL, value);
  return (value.bits() | (code >> format.signPosition) << 31).asFloat(f32);
}

Number toMinifloat(Number x, FloatType type) {
  Type byte = x.getBuilder().getI8Type();
  x = x.isF32() ? x : roundToOdd(x);
  if (isa<Float8E8M0FNUType>(type))
    return (x.bits() >> wideFraction).to(byte);
  Format format(type);
  Number magnitude = abs(x);
  Number normal = shiftRounding(magnitude.bits() - format.rebias(), wideFraction - format.fraction);
  // Floats just above this are as far apart as the denormals, so the addition rounds to them.
  Number shifted = magnitude + std::ldexp(format.denormalStep(), wideFraction);
  Number denormal = shifted.bits() & ((2 << format.fraction) - 1);
  Number code = select(magnitude < std::ldexp(1.0, format.leastExponent), denormal, normal);
  code = select(code > format.largestCode(), format.codeOf(HUGE_VAL), code);
  code = select(x != x, format.codeOf(NAN), code); // NOLINT(misc-redundant-expression)
  Number withSign = code | (x.bits() >> 31) << format.signPosition;
  return (format.hasNegativeZero() ? withSign : select(code == 0, code, withSign)).to(byte);
}

} // namespace corbel::expansion
