// Matrix products.

#include "compiler/import/Experts.h"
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

Tensor matrixProduct(Node &node) {
  Tensor chosen = matchChosenProduct(node.input(0), node.input(1));
  return chosen ? chosen : matmul(node.input(0), node.input(1));
}

Tensor groupedMatMul(Node &node) {
  Tensor table = node.input(1).withRank(3), groups = node.input(2).withRank(2);
  table = node.flag("transB") ? table.moveAxis(1, 2) : table;
  Tensor rows = node.input(0).conformTo({groups.size(0), table.size(1)}).unsqueeze(1);
  rows = rows.broadcastTo({groups.size(0), groups.size(1), table.size(1)}).merge(0, 2);
  Tensor y = multiplyByChosen(rows, table, groups.merge(0, 2)).split(0, groups.shape());
  Tensor bias = node.optionalInput(3);
  return bias ? y + take(bias.conformTo({table.size(0), table.size(2)}), 0, groups) : y;
}

} // namespace

void addProducts(Registry &registry) {
  registry.add("GroupedMatMul", 29, groupedMatMul);
  registry.add("MatMul", 1, matrixProduct);
  registry.add("Gemm", 1, gemm);
}

} // namespace corbel::importer
