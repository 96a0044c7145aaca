// Linear quantisation, and products and convolutions of quantised operands.

#include "compiler/import/ElementTypes.h"
#include "compiler/import/Registry.h"
#include "compiler/import/operators/Window.h"

namespace corbel::importer {
namespace {

/// A scale or a zero point that is for all of `x`, for each index of `axis`, or for each block
/// along it, in a shape that broadcasts against `x`. Null stays null.
Tensor spread(Tensor parameter, Tensor x, int64_t axis, int64_t block = 0) {
  if (!parameter || product(parameter.shape()) == 1)
    return parameter ? parameter.scalar() : parameter;
  if (block <= 0)
    return parameter.conformTo(x.size(axis)).along(axis, x);
  axis = x.axis(axis);
  Shape blocks(x.shape());
  Index map = identityMap(x.shape());
  blocks[axis] = ceilDiv(blocks[axis], block);
  map[axis] = floorDiv(map[axis], block);
  return parameter.conformTo(blocks).view(x.shape(), map);
}

/// The same for the left operand of a product, where a vector has an entry for each row.
Tensor spreadOverRows(Tensor parameter, Tensor x) {
  return parameter && parameter.rank() <= 1 ? spread(parameter, x, -2) : parameter;
}

/// `q - zeroPoint`, in int32.
Tensor center(Tensor q, Tensor zeroPoint) {
  mlir::Type wide = q.builder().getI32Type();
  check(!q.isFloat(), "quantised values of type {0} are not supported", nameOf(q.type()));
  return zeroPoint ? q.cast(wide) - zeroPoint.cast(wide) : q.cast(wide);
}

/// Rounds, adds the zero point and saturates.
Tensor toInteger(Tensor scaled, Tensor zeroPoint, mlir::Type type) {
  auto bits = int(type.getIntOrFloatBitWidth());
  check(type.isInteger() && (bits == 8 || bits == 16), "quantising to {0} is not supported",
        nameOf(type));
  Tensor q = round(scaled.real());
  q = zeroPoint ? q + zeroPoint.cast(q.type()) : q;
  return saturate(q, type);
}

mlir::Type uint8Of(const Node &node) { return node.builder.getIntegerType(8, /*isSigned=*/false); }

Tensor parameterOf(const Node &node, size_t position) {
  return spread(node.optionalInput(position), node.input(0), node.integer("axis", 1),
                node.integer("block_size", 0));
}

Tensor quantize(Node &node) {
  Tensor scale = node.input(1), zeroPoint = parameterOf(node, 2);
  mlir::Type precision =
      node.type("precision", scale.isFloat() ? scale.type() : node.builder.getF32Type());
  return toInteger(node.input(0).cast(precision) / parameterOf(node, 1).cast(precision), zeroPoint,
                   node.type("output_dtype", zeroPoint ? zeroPoint.type() : uint8Of(node)));
}

Tensor dequantize(Node &node) {
  mlir::Type type = node.type("output_dtype", node.input(1).type());
  Tensor scale = parameterOf(node, 1).widen();
  return (center(node.input(0), parameterOf(node, 2)).cast(scale.type()) * scale).cast(type);
}

Results quantizeDynamically(Node &node) {
  Tensor x = node.input(0);
  Tensor least = minimum(x.reduce(graph::Combiner::Min, x.axesFrom(0)).scalar(), 0);
  Tensor greatest = maximum(x.reduce(graph::Combiner::Max, x.axesFrom(0)).scalar(), 0);
  Tensor scale = where(equal(least, greatest), 1, (greatest - least) / 255);
  Tensor zeroPoint = toInteger(-least / scale, {}, uint8Of(node));
  return {toInteger(x / scale, zeroPoint, uint8Of(node)), scale, zeroPoint};
}

Tensor integerProduct(Tensor a, Tensor aZero, Tensor b, Tensor bZero) {
  return matmul(center(a, spreadOverRows(aZero, a)), center(b, bZero));
}

Tensor integerConvolution(const Node &node, Tensor x, Tensor xZero, Tensor w, Tensor wZero) {
  return convolve(node, center(x, xZero ? xZero.scalar() : xZero), center(w, spread(wZero, w, 0)));
}

/// Takes the int32 `sums` of a QLinear operator to its output's scale, which is input 6.
Tensor requantize(const Node &node, Tensor sums, Tensor lhsScale, Tensor rhsScale) {
  Tensor scale = lhsScale.widen() * rhsScale.widen() / node.input(6).widen();
  return toInteger(sums.cast(scale.type()) * scale, node.input(7), node.input(7).type());
}

Tensor quantizedProduct(Node &node) {
  Tensor a = node.input(0), sums = integerProduct(a, node.input(2), node.input(3), node.input(5));
  return requantize(node, sums, spreadOverRows(node.input(1), a), node.input(4));
}

Tensor quantizedConvolution(Node &node) {
  Tensor sums =
      integerConvolution(node, node.input(0), node.input(2), node.input(3), node.input(5));
  if (Tensor bias = node.optionalInput(8))
    sums = sums + spread(bias, sums, 1);
  return requantize(node, sums, node.input(1).scalar(), spread(node.input(4), sums, 1));
}

} // namespace

void addQuantization(Registry &registry) {
  registry.add("QuantizeLinear", 10, quantize);
  registry.add("DequantizeLinear", 10, dequantize);
  registry.add("DynamicQuantizeLinear", 11, quantizeDynamically);
  registry.add("QLinearMatMul", 10, quantizedProduct);
  registry.add("QLinearConv", 10, quantizedConvolution);
  registry.add("MatMulInteger", 10, [](Node &node) {
    return integerProduct(node.input(0), node.optionalInput(2), node.input(1),
                          node.optionalInput(3));
  });
  registry.add("ConvInteger", 10, [](Node &node) {
    return integerConvolution(node, node.input(0), node.optionalInput(2), node.input(1),
                              node.optionalInput(3));
  });
}

} // namespace corbel::importer
