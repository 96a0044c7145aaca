// What cost models assume about sizes that are not known until run time.

#include "compiler/tiling/Schedule.h"

namespace corbel {

int64_t estimate(Expr size) {
  // A size that is large already when its symbols are 1, like 49 × batch, is taken at that.
  constexpr int64_t large = 32, typical = 384;
  int64_t least = size.substitute([](const Atom &) { return Expr(1); }).offset();
  return size.isConstant() || least >= large ? std::max<int64_t>(least, 1) : typical;
}

} // namespace corbel
