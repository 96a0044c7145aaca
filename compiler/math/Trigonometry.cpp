// sin and cos.

#include "compiler/math/Coefficients.h"
#include "compiler/math/Functions.h"

#include <numbers>

using llvm::ArrayRef;

namespace corbel::expansion {
namespace {

using namespace coefficients;

/// π/2 in pieces. All but the last have 26 bits, so their products with a count below 2²⁷ are
/// exact.
constexpr std::array halfPi = {0x1.921fb5p+0, 0x1.110b46p-26, 0x1.1a6263p-54,
                               0x1.8a2e03707344ap-81};

/// sin(x + quarterTurns × π/2)
Number sinAfter(Number x, int quarterTurns) {
  // Rotary embeddings reach angles of millions, which f32 has too few digits to reduce.
  Number wide = x.to(x.getBuilder().getF64Type());
  double shift = roundingShift(wide);
  Number shifted = fma(wide, 2 * std::numbers::inv_pi, shift), count = shifted - shift;
  for (double piece : halfPi)
    wide = fma(count, -piece, wide);
  // Where the reduction has no digits left, the result must still be within [-1, 1].
  Number r = clamp(wide.to(x.elementType()), -1, 1), z = r * r;

  Number sine = r * fma(z, polynomial(z, x.isF32() ? ArrayRef(sinTailF32) : sinTailF64), 1);
  Number cosine = fma(z, polynomial(z, x.isF32() ? ArrayRef(cosTailF32) : cosTailF64), 1);
  Number quadrant = shifted.bits().to(x.getBuilder().getI32Type()) + quarterTurns;
  Number value = select((quadrant & 1) == 0, sine, cosine);
  Number isPositive = (quadrant & 2) == 0;
  return select(isPositive, value, -value);
}

} // namespace

Number sin(Number x) { return sinAfter(x, 0); }
Number cos(Number x) { return sinAfter(x, 1); }

} // namespace corbel::expansion
