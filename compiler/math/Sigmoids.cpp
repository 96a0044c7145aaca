// tanh and erf. In f32, where they are the cost of GELU, each is a single rational function.

#include "compiler/math/Coefficients.h"
#include "compiler/math/Functions.h"

using llvm::ArrayRef;

namespace corbel::expansion {
namespace {

using namespace coefficients;

/// x P(x²) / Q(x²), for a function that is ±1 once x² reaches `limit`. From there on the quotient
/// stands still, so the product passes ±1 and is clamped.
Number saturatingRational(Number x, ArrayRef<double> p, ArrayRef<double> q, double limit) {
  Number z = atMost(x * x, limit);
  Number numerator = polynomial(z, p), denominator = polynomial(z, q);
  return clamp(x * (numerator / denominator), -1, 1);
}

} // namespace

Number tanh(Number x) {
  if (x.isF32())
    return saturatingRational(x, tanhF32Numerator, tanhF32Denominator, 81);
  Number a = abs(x), z = x * x, cube = a * z;
  Number near = fma(cube, polynomial(z, tanhTailF64), a);
  Number far = 1 - 2 / (exp(2 * a) + 1);
  return copySign(select(a < 0.625, near, far), x);
}

Number erf(Number x) {
  if (x.isF32())
    return saturatingRational(x, erfF32Numerator, erfF32Denominator, 15);
  Number a = atMost(abs(x), 6), z = a * a;
  Number near = a * polynomial(z, erfF64);
  Number decay = exp(-z);
  Number far = 1 - decay * polynomial(1 / (a + 2) - 0.25, erfcF64);
  return copySign(select(a < 1, near, far), x);
}

} // namespace corbel::expansion
