// Linear quantisation, and products and convolutions of quantised operands.

#include "compiler/import/operators/Quantization.h"

#include "compiler/import/ElementTypes.h"
#include "compiler/import/Registry.h"
#include "compiler/import/operators/Casts.h"
#include "compiler/import/operators/Window.h"

namespace corbel::importer {
namespace {

mlir::Type uint8Of(const Node &node) { return node.builder.getIntegerType(8, /*isSigned=*/false); }

Tensor parameterOf(const Node &node, size_t position) {
  return spread(node.optionalInput(position), node.input(0), node.integer("axis", 1),
                node.integer("block_size", 0));
}

/// The type of the scale, if arithmetic can be done in that.
mlir::Type precisionOf(const Node &node) {
  Tensor scale = node.input(1);
  return scale.isFloat() && !isMinifloat(scale.type()) ? scale.type() : node.builder.getF32Type();
}

Tensor quantizeLinear(Node &node) {
  mlir::Type precision = node.type("precision", precisionOf(node));
  auto operand = [&](Tensor x) { return x.cast(precision).widen(); };
  Tensor scaled = (operand(node.input(0)) / operand(parameterOf(node, 1))).cast(precision);
  Tensor zeroPoint = parameterOf(node, 2);
  return toCodes(node, scaled, zeroPoint,
                 node.type("output_dtype", zeroPoint ? zeroPoint.type() : uint8Of(node)));
}

Tensor dequantizeLinear(Node &node) {
  mlir::Type type = node.type("output_dtype", precisionOf(node));
  return dequantize(node.input(0), parameterOf(node, 1), parameterOf(node, 2)).cast(type);
}

Tensor integerConvolution(const Node &node, Tensor x, Tensor xZero, Tensor w, Tensor wZero) {
  return convolve(node, center(x, xZero ? xZero.scalar() : xZero), center(w, spread(wZero, w, 0)));
}

/// Takes the `sums` of a QLinear operator to its output's scale, which is input 6.
Tensor requantize(const Node &node, Tensor sums, Tensor lhsScale, Tensor rhsScale) {
  Tensor scale = lhsScale.widen() * rhsScale.widen() / node.input(6).widen();
  return toCodes(node, sums.cast(scale.type()) * scale, node.input(7), node.input(7).type());
}

Tensor quantizedProduct(Node &node) {
  Tensor a = node.input(0), sums = integerProduct(a, node.input(2), node.input(3), node.input(5));
  return requantize(node, sums, spreadOverRows(node.input(1), a), node.input(4));
}

} // namespace

Tensor spread(Tensor parameter, Tensor x, int64_t axis, int64_t block) {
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

Tensor spreadOverRows(Tensor parameter, Tensor x) {
  return parameter && parameter.rank() <= 1 ? spread(parameter, x, -2) : parameter;
}

Tensor center(Tensor q, Tensor zeroPoint) {
  Builder &builder = q.builder();
  bool isFloat = q.isFloat() || (zeroPoint && zeroPoint.isFloat());
  mlir::Type wide = isFloat ? mlir::Type(builder.getF32Type()) : builder.getI32Type();
  return zeroPoint ? q.cast(wide) - zeroPoint.cast(wide) : q.cast(wide);
}

Tensor dequantize(Tensor q, Tensor scale, Tensor zeroPoint) {
  scale = scale.real();
  return center(q, zeroPoint).cast(scale.type()) * scale;
}

Tensor toCodes(const Node &node, Tensor scaled, Tensor zeroPoint, mlir::Type type) {
  bool isInteger = type.isInteger() && !type.isInteger(1) && storedBits(type) <= 16;
  check(isInteger || isMinifloat(type), "{0} is not a quantised type", nameOf(type));
  Tensor q = isInteger ? round(scaled.real()) : scaled.real();
  q = zeroPoint ? q + zeroPoint.cast(q.type()) : q;
  return isInteger ? saturate(q, type) : convert(node, q, type);
}

Results quantizeDynamically(const Node &node, Tensor x) {
  Tensor least = minimum(x.reduce(graph::Combiner::Min, x.axesFrom(0)).scalar(), 0);
  Tensor greatest = maximum(x.reduce(graph::Combiner::Max, x.axesFrom(0)).scalar(), 0);
  Tensor scale = where(equal(least, greatest), 1, (greatest - least) / 255);
  Tensor zeroPoint = toCodes(node, -least / scale, {}, uint8Of(node));
  return {toCodes(node, x / scale, zeroPoint, uint8Of(node)), scale, zeroPoint};
}

Tensor integerProduct(Tensor a, Tensor aZero, Tensor b, Tensor bZero) {
  return matmul(center(a, spreadOverRows(aZero, a)), center(b, bZero));
}

Tensor quantizedConvolution(const Node &node, Tensor x) {
  Tensor sums = integerConvolution(node, x, node.input(2), node.input(3), node.input(5));
  if (Tensor bias = node.optionalInput(8))
    sums = sums + spread(bias, sums, 1);
  return requantize(node, sums, node.input(1).scalar(), spread(node.input(4), sums, 1));
}

void addQuantization(Registry &registry) {
  registry.add("QuantizeLinear", 10, quantizeLinear);
  registry.add("DequantizeLinear", 10, dequantizeLinear);
  registry.add("com.microsoft.QuantizeLinear", 1, quantizeLinear);
  registry.add("com.microsoft.DequantizeLinear", 1, dequantizeLinear);
  registry.add("DynamicQuantizeLinear", 11,
               [](Node &node) { return quantizeDynamically(node, node.input(0)); });
  registry.add("QLinearMatMul", 10, quantizedProduct);
  registry.add("QLinearConv", 10,
               [](Node &node) { return quantizedConvolution(node, node.input(0)); });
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
