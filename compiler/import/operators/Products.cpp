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
  auto operand = [&](size_t position, llvm::StringRef transposed) {
    Tensor x = node.input(position).withRank(2);
    return node.flag(transposed) ? x.transpose({1, 0}) : x;
  };
  Tensor a = operand(0, "transA"), b = operand(1, "transB"), c = node.optionalInput(2);
  Tensor y = scaled(matmul(a, b), node.real("alpha", 1));
  double beta = node.real("beta", 1);
  return c && beta != 0 ? y + scaled(c, beta).broadcastTo(y.shape()) : y;
}

} // namespace

void addProducts(Registry &registry) {
  registry.add("MatMul", 1, [](Node &node) { return matmul(node.input(0), node.input(1)); });
  registry.add("Gemm", 1, gemm);
}

} // namespace corbel::importer
