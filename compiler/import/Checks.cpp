// Checks on the elements of tensors, which fail the run.

#include "compiler/import/Checks.h"

namespace corbel::importer {

void requireAll(Tensor conditions, llvm::StringRef cause) {
  Builder &builder = conditions.builder();
  Tensor failures = equal(conditions, 0).cast(builder.getI64Type()).sum(conditions.axesFrom(0));
  builder.require(-builder.read(failures, Expr::anySize, "invalid").front(), "{0}", cause);
}

Tensor checkedUpTo(Tensor x, Expr greatest) {
  Builder &builder = x.builder();
  Expr count = greatest + 1;
  x = x.cast(builder.getI64Type());
  return take(builder.iota(Expr::index(0, count), count), 0, where(x < 0, builder.iota(count), x));
}

} // namespace corbel::importer
