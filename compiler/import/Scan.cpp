// Running totals along an axis.

#include "compiler/import/Scan.h"

#include "compiler/import/Builder.h"

using namespace mlir;
using namespace corbel::graph;

namespace corbel::importer {

static Tensor build(Tensor x, Tensor decay, Combiner combiner, int64_t axis, ScanOptions options) {
  return x.builder().make<ScanOp>(typeOf(x), combiner, x, decay, x.axis(axis), options.exclusive,
                                  options.reverse, IntegerAttr());
}

Tensor scan(Tensor x, Combiner combiner, int64_t axis, ScanOptions options) {
  // Positions are often counted along a mask that is all ones. A formula costs no kernel.
  Builder &builder = x.builder();
  Expr position = identityMap(x.shape())[x.axis(axis)];
  if (std::optional<Expr> term = builder.known.formula(x);
      term && !term->dependsOn(position) && combiner == Combiner::Sum) {
    Expr before = options.reverse ? x.size(axis) - 1 - position : position;
    return builder.iota(*term * (before + !options.exclusive), x.shape()).cast(x.type());
  }
  return build(x.widen(), {}, combiner, axis, options).cast(x.type());
}

Tensor decayingSum(Tensor x, Tensor decay, int64_t axis) {
  checkSameType(x, decay);
  return build(x, decay.broadcastTo(x.shape()), Combiner::Sum, axis, {});
}

} // namespace corbel::importer
