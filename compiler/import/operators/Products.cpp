// Matrix products.

#include "compiler/import/Registry.h"

namespace corbel::importer {
namespace {

Tensor scaled(Tensor x, double factor) {
  if (factor == 1)
    return x;
  return x.isFloat() ? x * factor : (x.cast(x.builder().getF64Type()) * factor).cast(x.type());
}

Tensor gemm(Node &node) {
  Tensor a = node.opset < 29 ? node.input(0).withRank(2) : node.input(0);
  Tensor b = node.input(1).withRank(2), c = node.optionalInput(2);
  a = node.flag("transA") && a.rank() > 1 ? a.moveAxis(-1, -2) : a;
  b = node.flag("transB") ? b.moveAxis(-1, -2) : b;
  Tensor y = scaled(matmul(a, b), node.real("alpha", 1));
  double beta = node.real("beta", 1);
  return c && beta != 0 ? y + scaled(c, beta).broadcastTo(y.shape()) : y;
}

/// A sum of products rather than a matmul, so that it reads the chosen matrices where they lie.
Tensor groupedMatMul(Node &node, Tensor x) {
  Tensor weights = node.input(1).withRank(3), groups = node.input(2).withRank(2);
  checkSameType(node.input(0), weights);
  x = x.conformTo({groups.size(0), weights.size(node.flag("transB") ? 2 : 1)});
  Tensor terms = take(weights, 0, groups).widen();
  Tensor y = node.flag("transB") ? (terms * x.unsqueeze({1, 2})).sum(3)
                                 : (terms * x.unsqueeze({1, 3})).sum(2);
  y = y.merge(2, 2);
  Tensor bias = node.optionalInput(3);
  return bias ? y + take(bias.conformTo({weights.size(0), y.size(2)}), 0, groups).widen() : y;
}

} // namespace

void addProducts(Registry &registry) {
  registry.addFormula("GroupedMatMul", 29, groupedMatMul);
  registry.add("MatMul", 1, [](Node &node) { return matmul(node.input(0), node.input(1)); });
  registry.add("Gemm", 1, gemm);
}

} // namespace corbel::importer
