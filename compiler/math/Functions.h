// Math functions of f32 and f64 as straight-line arithmetic. NaN, infinities, signed zeros and
// denormals behave as in C. The error bounds hold whether or not `math.fma` is fused, and assume
// that nothing reassociates the arithmetic afterwards.

#pragma once

#include "compiler/math/Number.h"

namespace corbel::expansion {

/// Within 3 ulp. Far below zero, where masked logits are, it is 0 without underflowing.
Number exp(Number x);
/// The same from 2⁻¹²⁵ to 2¹²⁷, in two thirds of the time. Beyond, it may be 0 or infinite.
Number quickExp(Number x);
/// Within 1 ulp.
Number log(Number x);
/// Within 1 ulp, and exact where the result is representable.
Number pow(Number x, Number y);

/// In f32, tanh is within 6 ulp and erf within 8; in f64, both are within 3. They never leave
/// [-1, 1], and reach its ends.
Number tanh(Number x);
Number erf(Number x);

/// Both are within 3 ulp up to 2e8. Beyond, it is as if `x` were off by an ulp of f64.
Number sin(Number x);
Number cos(Number x);

/// The rest are exact.
Number roundEven(Number x);
Number floor(Number x);
Number ceil(Number x);

/// Drops the low `count` bits of an integer, rounding halves to even.
Number shiftRounding(Number bits, int count);

Number fromBFloat16(Number x);
Number toBFloat16(Number x);
Number fromHalf(Number x);
Number toHalf(Number x);
/// Between f32 and the code of a float of 8 bits or fewer, in a byte. Rounding takes f64 too.
Number fromMinifloat(Number byte, mlir::FloatType type);
Number toMinifloat(Number x, mlir::FloatType type);
/// An f32 that rounds to each narrower type as the f64 `x` would.
Number roundToOdd(Number x);

} // namespace corbel::expansion
