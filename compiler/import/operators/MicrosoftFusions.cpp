// The products and activations that ONNX Runtime's optimiser fuses. They are taken apart here, and
// Corbel's own fusion puts them together again.

#include "compiler/import/Limits.h"
#include "compiler/import/Registry.h"
#include "compiler/import/operators/Activations.h"
#include "compiler/import/operators/Window.h"

namespace corbel::importer {
namespace {

Tensor plusBias(Tensor x, Tensor bias) {
  return bias ? x + bias.conformTo(x.size(-1)).cast(x.type()) : x;
}

/// Applies the node's `activation`, whose parameters are a list or attributes of their own.
Tensor activate(const Node &node, Tensor x) {
  if (!node.has("activation") || node.text("activation").empty())
    return x;
  const Activation &activation = Activation::named(node.text("activation"));
  llvm::SmallVector<double> given;
  if (node.has("activation_params"))
    given = node.reals("activation_params");
  else
    for (auto [name, fallback] : activation.parameters)
      given.push_back(node.real(("activation_" + name).str(), fallback));
  return activation(x.widen(), given).cast(x.type());
}

/// With `channelAxis` -1, the input, the weights and the result all have channels last.
Tensor fusedConvolution(Node &node, int64_t channelAxis) {
  auto operand = [&](size_t position) { return node.input(position).moveAxis(channelAxis, 1); };
  Tensor y = convolve(node, operand(0), operand(1));
  if (Tensor bias = node.optionalInput(2))
    y = y + bias.conformTo(y.size(1)).along(1, y);
  if (node.optionalInput(3))
    y = y + operand(3).conformTo(y.shape());
  return activate(node, y).moveAxis(1, channelAxis);
}

Tensor fusedProduct(Node &node) {
  auto operand = [&](size_t position, const std::string &letter) {
    Tensor x = node.input(position);
    if (x.rank() < 2)
      return x;
    x = node.flag("transBatch" + letter) ? x.moveAxis(0, -2) : x;
    return node.flag("trans" + letter) ? x.moveAxis(-1, -2) : x;
  };
  Tensor y = matmul(operand(0, "A"), operand(1, "B"));
  double alpha = node.real("alpha", 1);
  return activate(node, alpha == 1 ? y : y * alpha);
}

Tensor biasSplitGelu(Node &node, Tensor x) {
  x = plusBias(x, node.input(1));
  Expr half = floorDiv(x.size(-1), 2);
  node.builder.unify(2 * half, x.size(-1), "cannot halve the last axis of {0}", x);
  return x.slice(-1, 0, half) * gelu(x.slice(-1, half, half));
}

} // namespace

void addMicrosoftFusions(Registry &registry) {
  registry.addFormula("com.microsoft.Gelu", 1, [](Node &, Tensor x) { return gelu(x); });
  registry.addFormula("com.microsoft.BiasGelu", 1,
                      [](Node &node, Tensor x) { return gelu(plusBias(x, node.input(1))); });
  registry.addFormula("com.microsoft.FastGelu", 1, [](Node &node, Tensor x) {
    return fastGelu(plusBias(x, node.optionalInput(1)));
  });
  registry.addFormula("com.microsoft.QuickGelu", 1, [](Node &node, Tensor x) {
    double alpha = node.real("alpha", 1.702F);
    return x * sigmoid(alpha == 1 ? x : x * alpha);
  });
  registry.addFormula("com.microsoft.BiasSplitGelu", 1, biasSplitGelu);
  registry.addFormula("com.microsoft.BiasAdd", 1, [](Node &node, Tensor x) {
    return plusBias(x, node.input(1)) + node.input(2).conformTo(x.shape()).widen();
  });

  registry.add("com.microsoft.FusedConv", 1, [](Node &node) { return fusedConvolution(node, 1); });
  registry.add("com.microsoft.NhwcConv", 1, [](Node &node) { return fusedConvolution(node, -1); });
  registry.add("com.microsoft.FusedGemm", 1, [gemm = registry.find("Gemm", 1)](Node &node) {
    return activate(node, gemm->build(node).front().tensor);
  });
  registry.add("com.microsoft.FusedMatMul", 1, fusedProduct);
  registry.add("com.microsoft.TransposeMatMul", 1, fusedProduct);
  registry.add("com.microsoft.GemmFastGelu", 1, [](Node &node) {
    Tensor y = matmul(node.input(0), node.input(1));
    return fastGelu(plusBias(y.widen(), node.optionalInput(2))).cast(y.type());
  });

  // These were its own before ONNX had them.
  for (auto [name, standard] : {std::pair("com.microsoft.GridSample", "GridSample"),
                                std::pair("com.microsoft.Trilu", "Trilu"),
                                std::pair("com.microsoft.GatherND", "GatherND")}) {
    const Operator &same = *registry.find(standard, newestOpset);
    registry.addGeneral(name, 1, same.build, same.limits);
  }

  // It writes these where a model moves between its devices.
  for (const char *name : {"MemcpyFromHost", "MemcpyToHost"})
    registry.add(name, 1, [](Node &node) { return node.input(0); });
}

} // namespace corbel::importer
