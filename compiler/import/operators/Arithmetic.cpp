// Elementwise arithmetic, logic, comparisons and casts.

#include "compiler/import/Registry.h"
#include "compiler/import/operators/Casts.h"

namespace corbel::importer {
namespace {

using graph::MapKind;

/// Before opset 7, the second operand could be aligned at an `axis` of the first.
Tensor secondOperand(Node &node) {
  if (node.opset < 7 && node.flag("broadcast") && node.has("axis"))
    return node.input(1).along(node.integer("axis"), node.input(0));
  return node.input(1);
}

auto unary(MapKind kind) {
  return [=](Node &node) { return map(kind, {node.input(0)}); };
}

auto binary(MapKind kind) {
  return [=](Node &node) { return map(kind, {node.input(0), secondOperand(node)}); };
}

auto swapped(MapKind kind) {
  return [=](Node &node) { return map(kind, {secondOperand(node), node.input(0)}); };
}

Tensor combineInputs(Node &node, MapKind kind) {
  Tensor result = node.input(0);
  for (Tensor next : node.inputs().drop_front())
    result = map(kind, {result, next});
  return result;
}

auto variadic(MapKind kind) {
  return [=](Node &node) { return combineInputs(node, kind); };
}

/// By squaring, which is exact where going through floats is not.
Tensor integerPower(Tensor base, Tensor exponent) {
  // Every base but 0, 1 and -1 has overflowed by the 64th power, and for those parity is enough.
  constexpr int exponentBits = 6;
  Tensor bits = minimum(abs(exponent), (exponent & 1) + ((1 << exponentBits) - 2));
  Tensor result = where(equal(bits & 1, 0), 1, base);
  for (int bit = 1; bit < exponentBits; ++bit) {
    base = base * base;
    result = where(equal(bits & (1 << bit), 0), result, result * base);
  }
  return where(exponent < 0, 1 / result, result);
}

Tensor power(Node &node) {
  Tensor base = node.input(0), exponent = secondOperand(node);
  if (base.isFloat() && base.type() == exponent.type())
    return pow(base, exponent);
  if (!base.isFloat() && !exponent.isFloat())
    return integerPower(base, exponent.cast(node.builder.getI64Type()));
  mlir::Type type = base.isFloat() ? base.widen().type() : node.builder.getF64Type();
  return pow(base.cast(type), exponent.cast(type)).cast(base.type());
}

Tensor modulo(Node &node) {
  Tensor divisor = node.input(1), rest = node.input(0) % divisor;
  if (node.flag("fmod") || rest.type().isUnsignedInteger())
    return rest;
  // A float's zero has the divisor's sign too.
  Tensor zero = where(divisor < 0, node.builder.splat(-0.0, rest.type()), 0);
  return where(equal(rest, 0), zero, where((rest < 0) ^ (divisor < 0), rest + divisor, rest));
}

/// The reduction that `x` is a view of, if it is one of this kind.
graph::ReduceOp viewedReduction(mlir::Value x, graph::Combiner combiner) {
  auto view = x.getDefiningOp<graph::ViewOp>();
  auto reduction = view ? view.getSource().getDefiningOp<graph::ReduceOp>() : nullptr;
  return reduction && reduction.getCombiner() == combiner ? reduction : nullptr;
}

/// The operands of the map of this kind that `x` is; none if it is something else.
mlir::ValueRange operandsOf(mlir::Value x, MapKind kind) {
  auto op = x.getDefiningOp<graph::MapOp>();
  return op && op.getKind() == kind ? op.getInputs() : mlir::ValueRange();
}

/// log(sum(exp(a - max(a)))), as in a LogSoftmax that is spelled out, is minus the largest element
/// of the operator's result. Taken from there, it is as accurate.
Tensor logarithm(Node &node) {
  Tensor x = node.input(0);
  graph::ReduceOp sum = viewedReduction(x, graph::Combiner::Sum);
  mlir::ValueRange power = sum ? operandsOf(sum.getSource(), MapKind::Exp) : mlir::ValueRange();
  mlir::ValueRange terms = power.empty() ? power : operandsOf(power[0], MapKind::Sub);
  graph::ReduceOp top = terms.empty() ? nullptr : viewedReduction(terms[1], graph::Combiner::Max);
  if (!top || top.getSource() != terms[0] || top.getAxes() != sum.getAxes())
    return log(x);
  Tensor a(node.builder, terms[0]);
  auto mapOf = [](mlir::Value view) { return Index(view.getDefiningOp<graph::ViewOp>().getMap()); };
  if (mapOf(terms[1]) != permute(identityMap(a.shape()), otherAxes(sum.getAxes(), a.rank())) ||
      !node.builder.known.isNonNegative(product(permute(a.shape(), sum.getAxes())) - 1))
    return log(x);
  Tensor largest = node.builder.make<graph::ReduceOp>(
      graph::Combiner::Max, logSoftmax(a.widen(), sum.getAxes()), sum.getAxes());
  return (0 - largest).cast(x.type()).view(x.shape(), mapOf(x));
}

Tensor sign(Node &node) {
  Tensor x = node.input(0);
  // Zeros and NaN are their own signs. Rounding keeps those, and passes no gradient.
  return where(x > 0, 1, where(x < 0, -1, x.isFloat() ? round(x) : x));
}

Tensor isInfinite(Node &node) {
  Tensor x = node.input(0);
  // Nothing equals NaN.
  return equal(x, node.flag("detect_positive", true) ? HUGE_VAL : NAN) |
         equal(x, node.flag("detect_negative", true) ? -HUGE_VAL : NAN);
}

Tensor shift(Node &node) {
  bool left = node.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  return map(left ? MapKind::Shl : MapKind::Shr, {node.input(0), node.input(1)});
}

} // namespace

void addArithmetic(Registry &registry) {
  registry.add("Abs", 1, unary(MapKind::Abs));
  registry.add("Ceil", 1, unary(MapKind::Ceil));
  registry.add("Cos", 7, unary(MapKind::Cos));
  registry.add("Exp", 1, unary(MapKind::Exp));
  registry.add("Floor", 1, unary(MapKind::Floor));
  registry.add("Log", 1, logarithm);
  registry.add("Neg", 1, unary(MapKind::Neg));
  registry.add("Round", 11, unary(MapKind::Round));
  registry.add("Sin", 7, unary(MapKind::Sin));
  registry.add("Sqrt", 1, unary(MapKind::Sqrt));
  registry.add("Tanh", 1, unary(MapKind::Tanh));
  registry.addFormula("Erf", 9, [](Node &, Tensor x) { return erf(x); });
  registry.addFormula("Expm1", 29, [](Node &, Tensor x) { return expm1(x); });
  registry.addFormula("Log1p", 29, [](Node &, Tensor x) { return log1p(x); });
  registry.add("Reciprocal", 1, [](Node &node) { return 1 / node.input(0); });
  registry.add("Sign", 9, sign);

  registry.add("Add", 1, binary(MapKind::Add));
  registry.add("Sub", 1, binary(MapKind::Sub));
  registry.add("Mul", 1, binary(MapKind::Mul));
  registry.add("Div", 1, binary(MapKind::Div));
  registry.add("Mod", 10, modulo);
  registry.add("Pow", 1, power);
  registry.add("Max", 1, variadic(MapKind::Max));
  registry.add("Min", 1, variadic(MapKind::Min));
  registry.add("Sum", 1, variadic(MapKind::Add));
  registry.add("Mean", 1, [](Node &node) {
    return combineInputs(node, MapKind::Add) / double(node.inputs().size());
  });

  registry.add("And", 1, binary(MapKind::And));
  registry.add("Or", 1, binary(MapKind::Or));
  registry.add("Xor", 1, binary(MapKind::Xor));
  registry.add("Not", 1, [](Node &node) { return node.input(0) ^ 1; });
  registry.add("BitwiseAnd", 18, binary(MapKind::And));
  registry.add("BitwiseOr", 18, binary(MapKind::Or));
  registry.add("BitwiseXor", 18, binary(MapKind::Xor));
  registry.add("BitwiseNot", 18, [](Node &node) { return node.input(0) ^ -1; });
  registry.add("BitShift", 11, shift);

  registry.add("Equal", 1, binary(MapKind::Eq));
  registry.add("Less", 1, binary(MapKind::Lt));
  registry.add("LessOrEqual", 12, binary(MapKind::Le));
  registry.add("Greater", 1, swapped(MapKind::Lt));
  registry.add("GreaterOrEqual", 12, swapped(MapKind::Le));
  registry.add("IsNaN", 9, [](Node &node) { return notEqual(node.input(0), node.input(0)); });
  registry.add("IsInf", 10, isInfinite);
  registry.add("Where", 9,
               [](Node &node) { return where(node.input(0), node.input(1), node.input(2)); });

  registry.add("Cast", 6, [](Node &node) { return convert(node, node.input(0), node.type("to")); });
  registry.add("CastLike", 15,
               [](Node &node) { return convert(node, node.input(0), node.input(1).type()); });
  registry.add("BitCast", 26, [](Node &node) { return node.input(0).bitcast(node.type("to")); });
}

} // namespace corbel::importer
