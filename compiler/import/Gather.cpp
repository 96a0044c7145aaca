// Reading at computed positions: a view where they follow a formula, and else a gather.

#include "compiler/import/Gather.h"

#include "compiler/import/Builder.h"
#include "compiler/import/ElementTypes.h"

using namespace mlir;

namespace corbel::importer {
namespace {

/// The least and the greatest value of `formula`, if it moves one way along each index.
std::optional<std::pair<Expr, Expr>> extremesOf(Expr formula, ShapeRef shape) {
  Expr least = formula, greatest = formula;
  for (auto [index, size] : llvm::zip_equal(identityMap(shape), shape)) {
    if (!formula.dependsOn(index))
      continue;
    std::optional<Expr> stride = formula.strideAlong(index);
    if (!stride || !(isNonNegative(*stride) || isNonNegative(-*stride)))
      return std::nullopt;
    bool rises = isNonNegative(*stride);
    least = least.substitute(index, rises ? 0 : size - 1);
    greatest = greatest.substitute(index, rises ? size - 1 : 0);
  }
  return std::pair(least, greatest);
}

/// `indices` as an expression that stays within `axis` of `data`, if they follow one.
std::optional<Expr> asCoordinate(Tensor data, int64_t axis, Tensor indices) {
  Builder &builder = data.builder();
  std::optional<Expr> formula = builder.known.formula(indices);
  Expr size = data.size(axis);
  if (!formula || product(indices.shape()) == 0)
    return std::nullopt;
  if (isNonNegative(*formula) && isLess(*formula, size) == Answer::Yes)
    return formula;
  auto extremes = extremesOf(*formula, indices.shape());
  if (!extremes)
    return std::nullopt;
  auto [least, greatest] = *extremes;
  const char *cause = "index {0} is out of range for axis {1} of {2}";
  // Without indices, the extremes mean nothing.
  auto unlessEmpty = [&](Expr room) {
    for (Expr count : indices.shape())
      if (count.isSymbol() && count.range().low == 0 && room.dependsOn(count) &&
          !isNonNegative(room.substitute(count, 0)))
        room = max(room, -count);
    return room;
  };
  builder.require(unlessEmpty(size - 1 - greatest), cause, greatest, axis, data);
  builder.require(unlessEmpty(size + least), cause, least, axis, data);
  return *formula + size * builder.known.less(*formula, 0);
}

} // namespace

Coordinates coordinatesIn(Tensor data, IntegersRef axes, ArrayRef<Tensor> indices, IndexRef rest) {
  Index map = corbel::interleave(axes, Index(axes.size(), 0), rest);
  Coordinates at;
  for (auto [axis, tensor] : llvm::zip_equal(axes, indices)) {
    check(tensor.type().isSignlessInteger(32) || tensor.type().isSignlessInteger(64),
          "the indices are {0}, not int32 or int64", nameOf(tensor.type()));
    if (std::optional<Expr> coordinate = asCoordinate(data, axis, tensor)) {
      map[axis] = *coordinate;
    } else {
      at.indices.push_back(tensor);
      at.axes.push_back(axis);
    }
  }
  at.map = permute(map, otherAxes(at.axes, data.rank()));
  return at;
}

void requireCovers(Tensor data, Tensor indices, IntegersRef axes) {
  for (int64_t axis : axes)
    data.builder().require(data.size(axis) - indices.size(axis),
                           "the indices, {0}, are larger than the data, {1}, on axis {2}", indices,
                           data, axis);
}

SmallVector<Tensor> columnsOf(Tensor tuples, int64_t count, ShapeRef shape) {
  ShapeRef leading = tuples.shape().drop_back();
  SmallVector<Tensor> columns;
  for (int64_t number : llvm::seq(count)) {
    Index map = identityMap(leading);
    map.push_back(number);
    // A formula is easier to find before the column is repeated.
    Tensor column = tuples.view(leading, map);
    if (std::optional<Expr> formula = tuples.builder().known.formula(column))
      column = tuples.builder().iota(*formula, leading);
    columns.push_back(column.view(shape, IndexRef(identityMap(shape)).take_front(leading.size())));
  }
  return columns;
}

Tensor gather(Tensor data, IntegersRef axes, ArrayRef<Tensor> indices, IndexRef rest) {
  Coordinates at = coordinatesIn(data, axes, indices, rest);
  ShapeRef shape = indices.front().shape();
  if (at.indices.empty())
    return data.view(shape, at.map);
  return data.builder().make<graph::GatherOp>(data.withShape(shape), data, at.indices, at.axes,
                                              IndexRef(at.map));
}

Tensor takeAlong(Tensor data, int64_t axis, Tensor indices) {
  axis = data.axis(axis);
  return gather(data, axis, indices,
                permute(identityMap(indices.shape()), otherAxes(axis, data.rank())));
}

Tensor take(Tensor data, int64_t axis, Tensor indices) {
  Shape shape(data.shape());
  shape.insert(shape.erase(shape.begin() + axis), indices.shape().begin(), indices.shape().end());
  Index rest = identityMap(shape);
  Tensor spread = indices.view(shape, IndexRef(rest).slice(axis, indices.rank()));
  rest.erase(rest.begin() + axis, rest.begin() + axis + indices.rank());
  return gather(data, axis, spread, rest);
}

Tensor positionsAlong(Tensor x, int64_t axis) {
  return x.builder().iota(identityMap(x.shape())[x.axis(axis)], x.shape());
}

Tensor findExtreme(Tensor x, graph::Combiner combiner, int64_t axis, bool last) {
  Tensor isExtreme = equal(x, x.reduce(combiner, axis));
  if (x.isFloat())
    isExtreme = isExtreme | notEqual(x, x);
  Tensor candidates =
      where(isExtreme, positionsAlong(x, axis), x.builder().iota(last ? 0 : x.size(axis)));
  return candidates.reduce(last ? graph::Combiner::Max : graph::Combiner::Min, axis);
}

} // namespace corbel::importer
