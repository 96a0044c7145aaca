// Reading at computed positions: a view where they follow a formula, and else a gather.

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
  builder.require(size - 1 - greatest, cause, greatest, axis, data);
  builder.require(size + least, cause, least, axis, data);
  return *formula + size * builder.known.less(*formula, 0);
}

} // namespace

Tensor gather(Tensor data, IntegersRef axes, ArrayRef<Tensor> indices, IndexRef rest) {
  Index map = corbel::interleave(axes, Index(axes.size(), 0), rest);
  SmallVector<Value> fromData;
  Integers dataAxes;
  for (auto [axis, tensor] : llvm::zip_equal(axes, indices)) {
    check(tensor.type().isSignlessInteger(32) || tensor.type().isSignlessInteger(64),
          "the indices are {0}, not int32 or int64", nameOf(tensor.type()));
    if (std::optional<Expr> coordinate = asCoordinate(data, axis, tensor)) {
      map[axis] = *coordinate;
    } else {
      fromData.push_back(tensor);
      dataAxes.push_back(axis);
    }
  }
  ShapeRef shape = indices.front().shape();
  if (fromData.empty())
    return data.view(shape, map);
  return data.builder().make<graph::GatherOp>(
      data.withShape(shape), data, fromData, dataAxes,
      IndexRef(permute(map, otherAxes(dataAxes, data.rank()))));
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
