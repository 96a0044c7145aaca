// Operators that choose elements by their values.

#include "compiler/import/ElementTypes.h"
#include "compiler/import/Gather.h"
#include "compiler/import/Registry.h"
#include "compiler/import/Scan.h"
#include "compiler/import/Scatter.h"
#include "compiler/import/Sort.h"

#include "mlir/IR/Matchers.h"

namespace corbel::importer {
namespace {

Tensor flatten(Tensor x) { return x.reshape(product(x.shape())); }

Results topK(Node &node) {
  Tensor x = node.input(0);
  check(!graph::isString(x.type()), "the input is not numeric");
  int64_t axis = x.axis(node.integer("axis", -1));
  Expr k = node.opset < 10 ? node.integer("k") : only(node.shapeInput(1, "K"), "`K`");
  node.builder.require(min(k, x.size(axis) - k), "cannot take {0} elements from axis {1} of {2}", k,
                       axis, x);
  Tensor indices =
      sortedPositions(x.moveAxis(axis, -1), k, node.flag("largest", true)).moveAxis(-1, axis);
  return {takeAlong(x, axis, indices), indices};
}

Tensor nonZero(Node &node) {
  Builder &builder = node.builder;
  Tensor x = node.input(0);
  // Old exporters make a range this way, from a tensor of ones. The empty string's number is 0.
  auto splat = x.value().getDefiningOp<graph::SplatOp>();
  Tensor mask = flatten(x).cast(builder.getI1Type());
  bool isFull = splat && (mlir::matchPattern(splat.getValue(), mlir::m_One()) ||
                          mlir::matchPattern(splat.getValue(), mlir::m_OneFloat()));
  Tensor offsets = (isFull ? positionsAlong(mask, 0) : positionsWhere(mask)).unsqueeze(0);
  if (x.rank() == 0)
    return offsets.slice(0, 0, 0);
  llvm::SmallVector<Tensor> coordinates(x.rank());
  for (int64_t axis = x.rank() - 1; axis > 0; --axis) {
    Tensor size = builder.iota(x.size(axis)), outer = offsets / size;
    coordinates[axis] = std::exchange(offsets, outer) - outer * size;
  }
  coordinates.front() = offsets;
  return concat(coordinates, 0);
}

Tensor compress(Node &node) {
  Tensor x = node.has("axis") ? node.input(0) : flatten(node.input(0)), condition = node.input(1);
  check(condition.type().isInteger(1), "the condition is {0}, not bool", nameOf(condition.type()));
  return take(x, x.axis(node.integer("axis", 0)), positionsWhere(condition));
}

/// Integers that are ordered as the slices of `x` along `axis` are, when read as words.
Tensor keysOfSlices(Tensor x, int64_t axis) {
  Builder &builder = x.builder();
  Tensor slices = x.moveAxis(axis, 0);
  slices = slices.reshape({x.size(axis), product(slices.shape().drop_front())});
  bool isText = graph::isString(x.type());
  if (!isText && slices.size(1) == 1)
    return sortKeys(flatten(slices));
  mlir::Type ranks = graph::TensorType::get(x.size(axis), builder.getI32Type());
  return builder
      .host("rank_rows", isText ? slices : sortKeys(slices).cast(builder.getI64Type()), ranks)
      .front();
}

/// `values`, moved to the `places` that a permutation gives them.
Tensor moveTo(Tensor places, Tensor values) {
  return scatterAlong(values.builder().iota(0, values.shape()), 0, places, values,
                      {.unique = true});
}

Results unique(Node &node) {
  Builder &builder = node.builder;
  Tensor x = node.has("axis") ? node.input(0) : flatten(node.input(0));
  int64_t axis = x.axis(node.integer("axis", 0));
  Expr length = x.size(axis);
  Tensor keys = keysOfSlices(x, axis), order = sortedPositions(keys, length);

  // In order, equal keys make a run, of which the first element occurs first.
  Tensor sorted = take(keys, 0, order);
  Tensor previous = sorted.pad({1}, length, graph::numberOf(sorted.type(), 0));
  Tensor startsRun = notEqual(sorted, previous) | equal(positionsAlong(sorted, 0), 0);
  Tensor starts = positionsWhere(startsRun), firsts = take(order, 0, starts);
  Tensor counts =
      concat({starts, builder.iota(length, {1})}, 0).slice(0, 1, starts.size(0)) - starts;
  Tensor runs = scan(startsRun.cast(builder.getI64Type()), graph::Combiner::Sum, 0) - 1;
  if (!node.flag("sorted", true)) {
    Tensor byFirst = sortedPositions(firsts.cast(builder.getI32Type()), firsts.size(0));
    runs = take(moveTo(byFirst, positionsAlong(byFirst, 0)), 0, runs);
    firsts = take(firsts, 0, byFirst);
    counts = take(counts, 0, byFirst);
  }
  return {take(x, axis, firsts), firsts, moveTo(order, runs), counts};
}

} // namespace

void addSelection(Registry &registry) {
  registry.add("Compress", 9, compress);
  registry.add("NonZero", 9, nonZero);
  registry.add("TopK", 1, topK);
  registry.add("Unique", 11, unique);
}

} // namespace corbel::importer
