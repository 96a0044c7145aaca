// Cumulative sums and products.

#include "compiler/import/Flow.h"
#include "compiler/import/Registry.h"
#include "compiler/import/Scan.h"

namespace corbel::importer {
namespace {

using graph::Combiner;

template <Combiner combiner> Tensor accumulate(Node &node) {
  Tensor x = node.input(0).withRankAtLeast(1);
  ScanOptions options{node.flag("exclusive"), node.flag("reverse")};
  auto along = [&](int64_t axis) { return Tensors{scan(x, combiner, axis, options)}; };
  if (node.isFixed(1))
    return along(only(node.integerInput(1, "axis"), "`axis`")).front();
  Expr axis = only(node.symbolicInput(1, "axis", {-x.rank(), x.rank() - 1}), "`axis`");
  return cases(node.builder, mod(axis, x.rank()), x.rank(), along).front();
}

/// Sums exponentials relative to the running maximum, and rescales the sum whenever that rises.
Tensor logCumSumExp(Node &node, Tensor x) {
  int64_t axis = x.axis(node.integer("axis", 0));
  Tensor largest = scan(x, Combiner::Max, axis);
  Index low(x.rank(), 0);
  low[axis] = 1;
  Tensor previous = largest.pad(low, x.shape(), graph::identityOf(Combiner::Max, x.type()));
  // Two infinities have no difference.
  auto weight = [&](Tensor y) { return exp(where(equal(y, largest), 0, y - largest)); };
  return largest + log(decayingSum(weight(x), weight(previous), axis));
}

} // namespace

void addCumulative(Registry &registry) {
  registry.add("CumSum", 11, accumulate<Combiner::Sum>);
  registry.add("CumProd", 26, accumulate<Combiner::Product>);
  registry.addFormula("LogCumSumExp", 29, logCumSumExp);
}

} // namespace corbel::importer
