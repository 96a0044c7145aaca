// Operators that make a tensor out of attributes, shapes or positions.

#include "compiler/import/Checks.h"
#include "compiler/import/Registry.h"

#include <numbers>

namespace corbel::importer {
namespace {

Tensor constant(Node &node) {
  Builder &builder = node.builder;
  if (node.has("value_int"))
    return builder.iota(node.integer("value_int"));
  if (node.has("value_float"))
    return builder.splat(node.real("value_float"), builder.getF32Type());
  if (node.has("value_ints")) {
    Integers values = node.integers("value_ints");
    return builder.constant<int64_t>(values, {int64_t(values.size())}, builder.getI64Type());
  }
  if (node.has("value_floats")) {
    auto values = llvm::to_vector_of<float>(node.reals("value_floats"));
    return builder.constant<float>(values, {int64_t(values.size())}, builder.getF32Type());
  }
  if (node.has("value_string"))
    return builder.strings(node.text("value_string"), {});
  if (node.has("value_strings")) {
    llvm::SmallVector<llvm::StringRef> values = node.texts("value_strings");
    return builder.strings(values, {int64_t(values.size())});
  }
  return node.tensor(node.has("sparse_value") ? "sparse_value" : "value");
}

Tensor constantOfShape(Node &node) {
  Tensor value = node.has("value") ? node.tensor("value").scalar()
                                   : node.builder.splat(0, node.builder.getF32Type());
  return value.broadcastTo(node.shapeInput(0, "shape"));
}

Tensor shape(Node &node) {
  Tensor x = node.input(0);
  auto bound = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + x.rank() : axis, 0, x.rank());
  };
  int64_t start = bound(node.integer("start", 0));
  int64_t count = std::max<int64_t>(bound(node.integer("end", x.rank())) - start, 0);
  return node.builder.integers(x.shape().slice(start, count), {count});
}

/// Whether a tensor follows from constants and shapes.
bool isKnown(Tensor x) {
  return x.builder().known.elementsOf(x) || x.builder().known.isConstant(x);
}

/// The length of a range whose operands depend on data.
Expr readLength(Tensor start, Tensor limit, Tensor delta) {
  Builder &builder = start.builder();
  Tensor length;
  if (start.isFloat()) {
    length = maximum(ceil((limit.widen() - start.widen()) / delta.widen()), 0);
  } else {
    // The distance between two int64 values fits only an unsigned one.
    auto wide = [&](Tensor x) { return x.cast(builder.getIntegerType(64, /*isSigned=*/false)); };
    Tensor rises = delta > 0;
    Tensor low = where(rises, start, limit), high = where(rises, limit, start);
    Tensor step = where(rises, wide(delta), 0 - wide(delta));
    length = where(low < high, (wide(high) - wide(low) - 1) / step + 1, 0);
  }
  requireAll(notEqual(delta, 0) & (length <= double(Expr::maxSymbolValue)),
             "the range is too large, or `delta` is 0");
  return builder.read(length.cast(builder.getI64Type()), Expr::anySize, "length").front();
}

/// The length of a range, which may be negative.
Expr rangeLength(Node &node) {
  Builder &builder = node.builder;
  Tensor end = node.input(1);
  // An integer limit is read as it is, so that the length stays related to its other uses.
  if (!isKnown(node.input(0)) || !isKnown(node.input(2)) || (end.isFloat() && !isKnown(end)))
    return readLength(node.input(0).scalar(), end.scalar(), node.input(2).scalar());
  auto number = [&](size_t position) {
    return llvm::dyn_cast_or_null<mlir::FloatAttr>(builder.asNumber(node.input(position)));
  };
  if (auto start = number(0), limit = number(1), delta = number(2); start && limit && delta) {
    double length =
        (limit.getValueAsDouble() - start.getValueAsDouble()) / delta.getValueAsDouble();
    check(std::abs(length) <= Expr::maxSymbolValue, "the range is too large, or `delta` is 0");
    return int64_t(std::ceil(length));
  }
  Fraction start = only(node.fractionInput(0, "start"), "start");
  Fraction limit = end.isFloat() ? only(node.fractionInput(1, "limit"), "limit")
                                 : Fraction{only(node.symbolicInput(1, "limit"), "limit")};
  Fraction delta = only(node.fractionInput(2, "delta"), "delta");
  Expr distance = limit.numerator * start.denominator - start.numerator * limit.denominator;
  Expr step = delta.numerator * start.denominator * limit.denominator;
  builder.require(max(step, -step) - 1, "`delta` is 0");
  return ceilDiv(distance * delta.denominator, step);
}

Tensor range(Node &node) {
  Builder &builder = node.builder;
  Tensor start = node.input(0).scalar(), delta = node.input(2).scalar();
  checkSameType(start, node.input(1));
  checkSameType(start, delta);
  Expr length = builder.known.atLeast(rangeLength(node), 0), index = Expr::index(0, length);
  if (!start.isFloat() && isKnown(start) && isKnown(delta)) {
    Expr element = node.symbolicInput(0, "start")[0] + index * node.symbolicInput(2, "delta")[0];
    return builder.iota(element, length).cast(start.type());
  }
  Tensor steps = builder.iota(index, length).cast(start.widen().type());
  return (start.widen() + steps * delta.widen()).cast(start.type());
}

/// How far right of the main diagonal each position of the last two dimensions is.
Tensor diagonals(Tensor x) {
  ShapeRef matrix = x.withRankAtLeast(2).shape().take_back(2);
  Index index = identityMap(matrix);
  return x.builder().iota(index[1] - index[0], matrix);
}

Tensor eyeLike(Node &node) {
  Tensor x = node.input(0).withRank(2);
  return equal(diagonals(x), node.builder.iota(node.integer("k", 0)))
      .cast(node.type("dtype", x.type()));
}

Tensor triangle(Node &node) {
  Tensor x = node.input(0);
  Operand k = node.optionalInput(1) ? Operand(node.input(1).scalar()) : 0;
  return where(node.flag("upper", true) ? diagonals(x) >= k : diagonals(x) <= k, x, 0);
}

Tensor oneHot(Node &node) {
  Builder &builder = node.builder;
  Tensor given = builder.fold(node.input(1).cast(builder.getI64Type()));
  Expr depth = only(builder.read(given, Expr::anySize, "depth"), "depth");
  Tensor indices = node.input(0).cast(builder.getI64Type()), values = node.input(2).conformTo({2});
  int64_t axis = normalizeAxis(node.integer("axis", -1), indices.rank() + 1);
  if (node.opset >= 11)
    indices = where(indices < 0, indices + builder.iota(depth), indices);
  indices = indices.unsqueeze(axis);
  Tensor classes = builder.iota(Expr::index(0, depth), depth).along(axis, indices);
  return where(equal(indices, classes), values.slice(0, 1, 1), values.slice(0, 0, 1));
}

/// a - b cos(2πn / N) + c cos(4πn / N)
Tensor cosineWindow(Node &node, double a, double b, double c = 0) {
  Builder &builder = node.builder;
  mlir::Type type = node.type("output_datatype", builder.getF32Type());
  mlir::Type real = type.isF64() ? type : builder.getF32Type();
  Expr size = only(node.shapeInput(0, "size"), "size");
  Tensor period = builder.iota(node.flag("periodic", true) ? size : size - 1).cast(real);
  Tensor angle =
      builder.iota(Expr::index(0, size), size).cast(real) * (2 * std::numbers::pi) / period;
  return (a - b * cos(angle) + c * cos(2 * angle)).cast(type);
}

Tensor hammingWindow(Node &node) {
  if (node.opset < 29)
    return cosineWindow(node, 25.0 / 46, 21.0 / 46);
  return cosineWindow(node, node.real("alpha", 0.54), node.real("beta", 0.46));
}

} // namespace

void addGenerators(Registry &registry) {
  registry.add("Constant", 1, constant);
  registry.add("ConstantOfShape", 9, constantOfShape);
  registry.add("Shape", 1, shape);
  registry.add("Size", 1,
               [](Node &node) { return node.builder.iota(product(node.input(0).shape())); });
  registry.add("Range", 11, range);
  registry.add("EyeLike", 9, eyeLike);
  registry.add("Trilu", 14, triangle);
  registry.add("OneHot", 9, oneHot);
  registry.add("HannWindow", 17, [](Node &node) { return cosineWindow(node, 0.5, 0.5); });
  registry.add("HammingWindow", 17, hammingWindow);
  registry.add("BlackmanWindow", 17,
               [](Node &node) { return cosineWindow(node, 0.42, 0.5, 0.08); });
}

} // namespace corbel::importer
