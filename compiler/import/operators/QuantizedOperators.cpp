// The com.microsoft operators on 8-bit codes, which ONNX Runtime's quantisers and optimiser write.

#include "compiler/import/Registry.h"
#include "compiler/import/operators/Quantization.h"
#include "compiler/import/operators/Window.h"

namespace corbel::importer {
namespace {

Tensor scalarOrNull(Tensor x) { return x ? x.scalar() : x; }

/// The values of the codes at `position`, which their scale and zero point follow.
Tensor realInput(const Node &node, size_t position) {
  return dequantize(node.input(position), node.input(position + 1).scalar(),
                    scalarOrNull(node.optionalInput(position + 2)));
}

/// `y` as codes of the type of `like`, by the scale at `position` and the zero point after it.
Tensor codedOutput(const Node &node, Tensor y, size_t position, Tensor like) {
  return toCodes(node, y / node.input(position).scalar(),
                 scalarOrNull(node.optionalInput(position + 1)), like.type());
}

auto unary(Tensor (*formula)(Node &, Tensor)) {
  return [=](Node &node) {
    return codedOutput(node, formula(node, realInput(node, 0)), 3, node.input(0));
  };
}

auto binary(graph::MapKind kind) {
  return [=](Node &node) {
    return codedOutput(node, map(kind, {realInput(node, 0), realInput(node, 3)}), 6, node.input(0));
  };
}

/// Applies an operator that has channels first to a tensor that may have them last.
Tensor withChannelsFirst(const Node &node, Tensor x, llvm::function_ref<Tensor(Tensor)> apply) {
  return node.flag("channels_last") ? apply(x.moveAxis(-1, 1)).moveAxis(1, -1) : apply(x);
}

Tensor pool(Node &node, Tensor x) {
  return withChannelsFirst(node, x, [&](Tensor image) { return averagePool(node, image); });
}

Tensor globalPool(Node &node, Tensor x) {
  return withChannelsFirst(
      node, x, [](Tensor image) { return image.mean(image.withRankAtLeast(2).axesFrom(2)); });
}

Tensor convolution(Node &node) {
  return withChannelsFirst(node, node.input(0),
                           [&](Tensor image) { return quantizedConvolution(node, image); });
}

Tensor mean(Node &node, Tensor x) {
  Integers axes = normalizeAxes(node.integers("axes"), x.rank());
  axes = axes.empty() ? x.axesFrom(0) : axes;
  Tensor y = x.mean(axes);
  return node.flag("keepdims", true) ? y : y.reshape(permute(x.shape(), otherAxes(axes, x.rank())));
}

Tensor normalizedExponential(Node &node, Tensor x) {
  int64_t axis = x.axis(node.integer("axis", -1));
  return softmax(x, node.integer("opset") < 13 ? x.axesFrom(axis) : Integers{axis});
}

Tensor choose(Node &node) {
  return codedOutput(node, where(node.input(0), realInput(node, 1), realInput(node, 4)), 7,
                     node.input(1));
}

Tensor join(Node &node) {
  llvm::SmallVector<Tensor> parts;
  for (size_t first = 2; parts.empty() || first < node.inputs().size(); first += 3)
    parts.push_back(codedOutput(node, realInput(node, first), 0, node.input(1)));
  return concat(parts, node.integer("axis"));
}

Tensor gemm(Node &node) {
  auto matrix = [&](size_t position, llvm::StringRef isTransposed) {
    Tensor x = node.input(position).withRank(2);
    return node.flag(isTransposed) ? x.moveAxis(0, 1) : x;
  };
  Tensor sums = integerProduct(matrix(0, "transA"), node.optionalInput(2), matrix(3, "transB"),
                               node.optionalInput(5));
  if (Tensor bias = node.optionalInput(6))
    sums = sums + bias.broadcastTo(sums.shape());
  Tensor scale = node.real("alpha", 1) * node.input(1) * node.input(4), y = sums.cast(scale.type());
  if (!node.optionalInput(7))
    return y * scale;
  return toCodes(node, y * (scale / node.input(7)), node.input(8), node.input(8).type());
}

Tensor realProduct(Tensor sums, Tensor scale, Tensor bias) {
  Tensor y = sums.cast(scale.type()) * scale;
  return bias ? y + bias.widen() : y;
}

Tensor productToFloat(Node &node) {
  Tensor a = node.input(0);
  Tensor sums = integerProduct(a, node.optionalInput(4), node.input(1), node.optionalInput(5));
  Tensor scale = spreadOverRows(node.input(2), a).widen() * node.input(3).widen();
  return realProduct(sums, scale, node.optionalInput(6)).cast(node.input(2).type());
}

Tensor dynamicProduct(Node &node) {
  Results a = quantizeDynamically(node, node.input(0));
  Tensor codes = a[0], scale = a[1], zeroPoint = a[2];
  return realProduct(integerProduct(codes, zeroPoint, node.input(1), node.optionalInput(3)),
                     scale * node.input(2), node.optionalInput(4));
}

} // namespace

void addQuantizedOperators(Registry &registry) {
  registry.add("com.microsoft.QLinearAdd", 1, binary(graph::MapKind::Add));
  registry.add("com.microsoft.QLinearMul", 1, binary(graph::MapKind::Mul));
  registry.add("com.microsoft.QLinearSigmoid", 1,
               unary([](Node &, Tensor x) { return 1 / (1 + exp(-x)); }));
  registry.add("com.microsoft.QLinearLeakyRelu", 1, unary([](Node &node, Tensor x) {
                 return where(x < 0, x * node.real("alpha", 0.01), x);
               }));
  registry.add("com.microsoft.QLinearSoftmax", 1, unary(normalizedExponential));
  registry.add("com.microsoft.QLinearAveragePool", 1, unary(pool));
  registry.add("com.microsoft.QLinearGlobalAveragePool", 1, unary(globalPool));
  registry.add("com.microsoft.QLinearReduceMean", 1, unary(mean));
  registry.add("com.microsoft.QLinearWhere", 1, choose);
  registry.add("com.microsoft.QLinearConcat", 1, join);
  registry.add("com.microsoft.QLinearConv", 1, convolution);
  registry.add("com.microsoft.QGemm", 1, gemm);
  registry.add("com.microsoft.MatMulIntegerToFloat", 1, productToFloat);
  registry.add("com.microsoft.DynamicQuantizeMatMul", 1, dynamicProduct);
}

} // namespace corbel::importer
