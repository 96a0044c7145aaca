// Rounding: to whole numbers, and between f32 and the 16-bit floats.

#include "compiler/math/Functions.h"

namespace corbel::expansion {
namespace {

/// How f16 lies within f32: it lacks 13 bits of fraction, and its exponent's bias is 112 lower.
constexpr int halfShift = 13;
constexpr int64_t halfRebias = int64_t(112) << 23;
constexpr int64_t halfSign = 0x8000, halfInfinity = 0x7c00, halfNaN = 0x7e00;
constexpr int64_t halfLeastNormal = 0x400, bfloat16NaN = 0x7fc0;

Number widenedBits(Number x) { return x.bits().to(x.getBuilder().getI32Type()); }

} // namespace

Number shiftRounding(Number bits, int count) {
  Number isOdd = (bits >> count) & 1;
  return (bits + isOdd + ((1 << (count - 1)) - 1)) >> count;
}

Number roundEven(Number x) {
  // From here up every float is whole, so adding this rounds.
  double whole = std::ldexp(1.0, x.fractionBits());
  Number magnitude = abs(x), rounded = magnitude + whole - whole;
  return copySign(select(magnitude < whole, rounded, magnitude), x);
}

Number floor(Number x) {
  Number nearest = roundEven(x), below = nearest - 1;
  return select(nearest > x, below, nearest);
}

Number ceil(Number x) { return -floor(-x); }

Number fromBFloat16(Number x) {
  return (widenedBits(x) << 16).asFloat(x.getBuilder().getF32Type());
}

Number toBFloat16(Number x) {
  Number rounded = shiftRounding(x.bits(), 16);
  Number bits = select(x != x, bfloat16NaN, rounded); // NOLINT(misc-redundant-expression)
  return bits.to(x.getBuilder().getI16Type()).asFloat(x.getBuilder().getBF16Type());
}

Number fromHalf(Number x) {
  mlir::Type f32 = x.getBuilder().getF32Type();
  Number bits = widenedBits(x), magnitude = bits & (halfSign - 1);
  Number normal = (magnitude << halfShift) + halfRebias, special = normal + halfRebias;
  Number denormal = (magnitude.to(f32) * 0x1p-24).bits();
  Number result = select(magnitude < halfInfinity, normal, special);
  result = select(magnitude < halfLeastNormal, denormal, result);
  return (result | (bits & halfSign) << 16).asFloat(f32);
}

Number toHalf(Number x) {
  Number magnitude = abs(x);
  Number normal = shiftRounding(magnitude.bits() - halfRebias, halfShift);
  // Floats just above a half are as far apart as f16's denormals, so the addition rounds to them.
  Number denormal = (magnitude + 0.5).bits() & (2 * halfLeastNormal - 1);
  Number bits = select(magnitude < 0x1p-14, denormal, normal);
  bits = select(magnitude < 0x1p16, bits, halfInfinity);
  bits = select(x != x, halfNaN, bits); // NOLINT(misc-redundant-expression)
  bits = bits | ((x.bits() >> 16) & halfSign);
  return bits.to(x.getBuilder().getI16Type()).asFloat(x.getBuilder().getF16Type());
}

Number roundToOdd(Number x) {
  mlir::Type f32 = x.getBuilder().getF32Type(), i32 = x.getBuilder().getI32Type();
  Number nearest = x.to(f32), exact = abs(x), rounded = abs(nearest.to(x.elementType()));
  Number bits = nearest.bits(), truncated = bits - (rounded > exact).to(i32);
  return (truncated | (rounded != exact).to(i32)).asFloat(f32);
}

} // namespace corbel::expansion
