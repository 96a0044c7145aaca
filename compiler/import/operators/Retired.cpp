// The experimental operators that ONNX removed in opset 10, which old exports still hold.

#include "compiler/import/Registry.h"

namespace corbel::importer {
namespace {

Tensor imageScaler(Node &node, Tensor x) {
  x = x.withRank(4) * node.real("scale", 1);
  if (!node.has("bias"))
    return x;
  Builder &builder = node.builder;
  auto values = llvm::to_vector_of<float>(node.reals("bias"));
  Tensor bias = builder.constant<float>(values, {int64_t(values.size())}, builder.getF32Type());
  return x + bias.conformTo(x.size(1)).cast(x.type()).along(1, x);
}

/// `border` is left, top, right and bottom; `scale`, if given, is the height and the width.
Tensor crop(Node &node) {
  Tensor x = node.input(0).withRank(4);
  Integers border = node.integers("border", 4, 0), scale = node.integers("scale", 2, 0);
  for (int64_t entry : llvm::concat<int64_t>(border, scale))
    check(entry >= 0 && entry <= INT32_MAX, "`border` or `scale` has {0}", entry);
  for (int64_t axis : {2, 3}) {
    int64_t start = border[3 - axis];
    Expr size = node.has("scale") ? scale[axis - 2] : x.size(axis) - start - border[5 - axis];
    node.builder.require(min(size, x.size(axis) - start - size), "the crop does not fit {0}", x);
    x = x.slice(axis, start, size);
  }
  return x;
}

Tensor constantFill(Node &node) {
  Builder &builder = node.builder;
  auto list = [&](llvm::StringRef name) {
    return node.has(name) ? llvm::to_vector_of<Expr, 4>(node.integers(name)) : Shape();
  };
  Shape shape = list("shape");
  if (Tensor x = node.optionalInput(0))
    shape = node.flag("input_as_shape") ? node.shapeInput(0, "input") : Shape(x.shape());
  llvm::append_range(shape, list("extra_shape"));
  for (Expr size : shape)
    builder.require(size, "the shape has the negative size {0}", size);
  return builder.splat(node.real("value", 0), node.type("dtype", builder.getF32Type()), shape);
}

Tensor meanVarianceNormalization(Node &node, Tensor x) {
  Integers axes = x.withRank(4).axesFrom(0);
  if (!node.flag("across_channels"))
    axes = otherAxes(1, 4);
  x = x - x.mean(axes);
  return node.flag("normalize_variance", true) ? x / sqrt(square(x).mean(axes)) : x;
}

} // namespace

void addRetired(Registry &registry) {
  registry.addFormula("ImageScaler", 1, imageScaler);
  registry.addFormula("Scale", 1, [](Node &node, Tensor x) { return x * node.real("scale", 1); });
  registry.add("Crop", 1, crop);
  registry.add("ConstantFill", 1, constantFill);
  registry.addFormula("MeanVarianceNormalization", 1, meanVarianceNormalization);
}

} // namespace corbel::importer
