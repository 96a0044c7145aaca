// Operators that cut tensors, join them or pad them.

#include "compiler/import/Registry.h"
#include "compiler/import/operators/GivenAxes.h"

namespace corbel::importer {
namespace {

/// A bound of a slice, counted from the front and clamped to [least, size + least].
Expr sliceBound(const KnownValues &known, Expr bound, Expr size, int64_t least) {
  // Exporters write the limit of int64 or of int32 for an open end.
  int64_t open = size.isConstant() ? Expr::maxSymbolValue : INT32_MAX;
  if (bound.range().low >= open)
    return size + least;
  if (bound.range().high <= -open)
    return least;
  bound += size * known.less(bound, 0);
  bound = known.atLeast(bound, least);
  return known.isNonNegative(size + least - bound) ? bound : min(bound, size + least);
}

/// The axes that an operator's other lists refer to, in their order.
Integers listedAxes(Tensor x, std::optional<Integers> given, size_t count) {
  Integers axes = given ? *given : llvm::to_vector(llvm::seq(int64_t(count)));
  normalizeAxes(axes, x.rank());
  for (int64_t &axis : axes)
    axis = x.axis(axis);
  return axes;
}

Tensor sliceKnown(Tensor x, int64_t axis, Expr start, Expr end, int64_t step) {
  const KnownValues &known = x.builder().known;
  check(step != 0, "a step is 0");
  step = std::clamp(step, -Expr::maxSymbolValue, Expr::maxSymbolValue);
  Expr size = x.size(axis);
  start = sliceBound(known, start, size, 0);
  if (step < 0)
    start = min(start, size - 1);
  Expr count = ceilDiv(sliceBound(known, end, size, step < 0 ? -1 : 0) - start, step);
  return x.slice(axis, start, known.atLeast(count, 0), step);
}

/// The bounds are tensors of one element. A kernel clamps those that come from data, as they may be
/// any int64.
Tensor sliceAxis(Tensor x, int64_t axis, Tensor start, Tensor end, Tensor step) {
  Builder &builder = x.builder();
  std::optional<Expr> first = builder.known.element(start, 0), last = builder.known.element(end, 0);
  std::optional<Expr> stride = builder.known.element(step, 0);
  if (first && last && stride && stride->isConstant())
    return sliceKnown(x, axis, *first, *last, stride->offset());

  auto asNumber = [&](Tensor bound) { return builder.fold(bound).cast(builder.getI64Type()); };
  Tensor size = builder.iota(x.size(axis));
  step = clamp(asNumber(step), -INT32_MAX, INT32_MAX);
  Expr increment = builder.read(step, {-INT32_MAX, INT32_MAX}, "steps").front();
  builder.require(max(increment, -increment) - 1, "a step is 0");
  Tensor isBackward = (step < 0).cast(size.type());
  auto located = [&](Tensor bound, Operand least) {
    return clamp(where(bound < 0, bound + size, bound), least, size - isBackward);
  };
  start = located(asNumber(start), 0);
  Tensor distance = located(asNumber(end), -isBackward) - start;
  Tensor count = maximum((distance + step + 2 * isBackward - 1) / step, 0);
  Index span = builder.read(concat({maximum(start, 0), count}, 0), Expr::anySize, "slice");
  return x.slice(axis, span[0], span[1], increment);
}

/// The lists are inputs from opset `inputsSince`, and attributes before.
Tensor slice(Node &node, int64_t inputsSince) {
  Builder &builder = node.builder;
  Tensor x = node.input(0);
  auto list = [&](llvm::StringRef name, size_t position) {
    if (node.opset >= inputsSince) {
      Tensor given = node.input(position);
      check(given.type().isInteger(), "`{0}` must be integers", name);
      return given.reshape({axisCount(given, name)});
    }
    auto entries = llvm::to_vector_of<Expr>(node.integers(name));
    return builder.integers(entries, {int64_t(entries.size())});
  };
  Tensor starts = list("starts", 1), ends = list("ends", 2);
  Tensor steps = node.optionalInput(4) ? list("steps", 4) : builder.iota(1, starts.shape());
  const char *mismatch = "`starts`, `ends`, `axes` and `steps` differ in length";
  check(starts.shape() == ends.shape() && starts.shape() == steps.shape(), mismatch);
  Integers axes = x.axesFrom(0);
  if (node.isFixed(3)) {
    axes = listedAxes(x, node.integerList("axes", 3, inputsSince), starts.size(0).offset());
    check(starts.size(0) == int64_t(axes.size()), mismatch);
  } else {
    GivenAxes given(node.input(3), x.rank());
    starts = given.spread(starts, 0);
    ends = given.spread(ends, sizesOf(x));
    steps = node.optionalInput(4) ? given.spread(steps, 1) : builder.iota(1, starts.shape());
  }
  for (auto [position, axis] : llvm::enumerate(axes)) {
    auto entry = [at = int64_t(position)](Tensor all) { return all.slice(0, at, 1); };
    x = sliceAxis(x, axis, entry(starts), entry(ends), entry(steps));
  }
  return x;
}

Results split(Node &node) {
  Tensor x = node.input(0);
  int64_t axis = x.axis(node.integer("axis", 0));
  auto count = int64_t(node.outputCount());
  Shape sizes = node.symbolicList("split", 1, 13).value_or(Shape());
  if (sizes.empty()) {
    sizes.assign(count, ceilDiv(x.size(axis), count));
    sizes.back() = x.size(axis) - sizes.back() * (count - 1);
  }
  check(int64_t(sizes.size()) == count && node.integer("num_outputs", count) == count,
        "the number of parts differs from the number of outputs, {0}", count);
  Results parts;
  Expr start = 0;
  for (Expr size : sizes) {
    node.builder.require(size, "a part of axis {0} of {1} has the size {2}", axis, x, size);
    parts.push_back(x.slice(axis, start, size));
    start += size;
  }
  node.builder.unify(start, x.size(axis), "the parts add up to {0}, but axis {1} of {2} does not",
                     start, axis, x);
  return parts;
}

/// The position in [0, size) that `position` stands for, which is at most `reach` outside it.
Expr foldInward(llvm::StringRef mode, Expr position, Expr size, Expr reach) {
  if (mode == "edge" || size == 1)
    return min(max(position, 0), size - 1);
  if (mode == "wrap")
    return mod(position, size);
  Expr period = 2 * size - 2;
  position =
      isLess(reach, size) == Answer::Yes ? max(position, -position) : mod(position, max(period, 1));
  return min(position, period - position);
}

Tensor padWithSelf(Tensor x, llvm::StringRef mode, IndexRef low, IndexRef high, ShapeRef shape) {
  Index map = identityMap(shape);
  for (auto [axis, index] : llvm::enumerate(map)) {
    // Negative padding crops first, and what it cuts off is not read.
    Expr cut = max(-low[axis], 0), kept = x.shape()[axis] - cut - max(-high[axis], 0);
    if (kept == shape[axis]) {
      index += cut;
      continue;
    }
    x.builder().require(kept - 1, "axis {0} of {1} has no elements to pad with", axis, x);
    index = cut + foldInward(mode, index - max(low[axis], 0), kept, max(low[axis], high[axis]));
  }
  return x.view(shape, map);
}

Tensor pad(Node &node) {
  Builder &builder = node.builder;
  Tensor x = node.input(0);
  Integers axes = x.axesFrom(0);
  Index pads;
  if (node.isFixed(3)) {
    axes = listedAxes(x, node.integerList("axes", 3, 18), x.rank());
    pads = node.symbolicList("pads", 1, 11).value_or(Index());
  } else {
    GivenAxes given(node.input(3), x.rank());
    Tensor sides = node.input(1).withRank(1).split(0, {2, product(node.input(3).shape())});
    Tensor all =
        concat({given.spread(sides.slice(0, 0, 1), 0), given.spread(sides.slice(0, 1, 1), 0)}, 0);
    pads = builder.read(all, Expr::anyOffset, "pads");
  }
  check(pads.size() == 2 * axes.size(), "`pads` has {0} entries, not {1}", pads.size(),
        2 * axes.size());
  Index low(x.rank(), 0), high = low;
  Shape shape(x.shape());
  for (auto [position, axis] : llvm::enumerate(axes)) {
    low[axis] = pads[position];
    high[axis] = pads[position + axes.size()];
    shape[axis] += low[axis] + high[axis];
    builder.require(shape[axis], "`pads` crop more than there is on axis {0} of {1}", axis, x);
  }

  llvm::StringRef mode = node.choice("mode", {"constant", "reflect", "edge", "wrap"});
  if (mode != "constant")
    return padWithSelf(x, mode, low, high, shape);
  Tensor fill = node.optionalInput(2);
  fill = fill && product(fill.shape()) != 0 ? fill.scalar()
                                            : builder.splat(node.real("value", 0), x.type());
  checkSameType(x, fill);
  if (mlir::TypedAttr number = builder.asNumber(fill))
    return x.pad(low, shape, number);
  Tensor inside =
      builder.splat(1, builder.getI1Type(), x.shape()).pad(low, shape, builder.getBoolAttr(false));
  return where(inside, x.pad(low, shape, graph::numberOf(x.type(), 0)), fill);
}

Tensor centerCropPad(Node &node) {
  Tensor x = node.input(0);
  Shape sizes = node.shapeInput(1, "shape"), shape(x.shape());
  Integers axes = listedAxes(
      x, node.has("axes") ? std::optional(node.integers("axes")) : std::nullopt, x.rank());
  check(sizes.size() == axes.size(), "`shape` has {0} entries, not {1}", sizes.size(), axes.size());
  Index low(x.rank(), 0);
  for (auto [axis, size] : llvm::zip_equal(axes, sizes)) {
    Expr growth = size - std::exchange(shape[axis], size);
    low[axis] = floorDiv(max(growth, 0), 2) - floorDiv(max(-growth, 0), 2);
  }
  return x.pad(low, shape, graph::numberOf(x.type(), 0));
}

} // namespace

void addSlicing(Registry &registry) {
  registry.add("Slice", 1, [](Node &node) { return slice(node, 10); });
  registry.add("DynamicSlice", 1, [](Node &node) { return slice(node, 1); });
  registry.add("Split", 2, split);
  registry.add("Concat", 4, [](Node &node) { return concat(node.inputs(), node.integer("axis")); });
  registry.add("Pad", 2, pad);
  registry.add("CenterCropPad", 18, centerCropPad);
}

} // namespace corbel::importer
