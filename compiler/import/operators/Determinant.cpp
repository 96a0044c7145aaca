// Det, by Gaussian elimination with partial pivoting: a recurrence with a step for each column.

#include "compiler/import/Recurrence.h"
#include "compiler/import/Registry.h"

namespace corbel::importer {

static Tensor determinant(Node &node, Tensor x) {
  Builder &builder = node.builder;
  ShapeRef batch = x.withRankAtLeast(2).shape().drop_back(2);
  Expr n = builder.unify(x.size(-2), x.size(-1), "the matrices in {0} are not square", x),
       count = product(batch);
  Shape square(batch);
  square.append({n, n});
  Recurrence loop(
      n, {x.conformTo(square).reshape({count, n, n}), builder.splat(1, x.type(), {count, 1, 1})},
      Recurrence::Groupwise);

  // Row or column k, at step k.
  auto current = [&](Tensor matrix, int64_t axis) {
    Shape shape(matrix.shape());
    shape[axis] = 1;
    Index at = identityMap(shape);
    at[axis] = at[0];
    return matrix.view(shape, at);
  };
  Tensor a = loop.previous(0), column = current(a, 3), rows = positionsAlong(column, 2);
  Tensor candidates = where(rows >= positionsAlong(column, 0), abs(column), -1);
  Tensor chosen =
      loop.store(findExtreme(candidates, graph::Combiner::Max, 2).cast(x.type())).cast(rows.type());
  Shape rowShape{n, count, 1, n};
  Tensor pivotRow = loop.store(
      gather(a, 2, chosen.broadcastTo(rowShape), permute(identityMap(rowShape), {0, 1, 3})));
  Tensor pivot = current(pivotRow, 3);

  // The current row takes the pivot's place. No later step reads it, or the rows above it.
  auto swapped = [&](Tensor part) { return where(equal(rows, chosen), current(part, 2), part); };
  loop.update(0, swapped(a) - where(equal(pivot, 0), 0, swapped(column) / pivot) * pivotRow);
  Tensor product = loop.update(
      1, loop.previous(1) * where(equal(chosen, positionsAlong(pivot, 0)), pivot, -pivot));
  loop.finish();
  return loop.last(product).reshape(batch);
}

void addDeterminant(Registry &registry) { registry.addFormula("Det", 11, determinant); }

} // namespace corbel::importer
