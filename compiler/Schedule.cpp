// What tilings and cost models both assume about a workload.

#include "compiler/Schedule.h"

#include "mlir/IR/BuiltinTypes.h"

using namespace mlir;

namespace corbel {

Type computedType(Type stored) {
  unsigned width = stored.getIntOrFloatBitWidth();
  if (isa<IntegerType>(stored))
    return IntegerType::get(stored.getContext(), width == 1 ? 1 : std::max(width, 8U));
  return width < 32 ? Float32Type::get(stored.getContext()) : stored;
}

int64_t atOnes(Expr size) {
  return size.substitute([](const Atom &) { return Expr(1); }).offset();
}

int64_t estimate(Expr size) {
  // A size that is large already when its symbols are 1, like 49 × batch, is taken at that.
  constexpr int64_t large = 32, typical = 384;
  int64_t least = atOnes(size);
  return size.isConstant() || least >= large ? std::max<int64_t>(least, 1) : typical;
}

} // namespace corbel
