// Tiles a scan. Each element of a tile is the running total of a line of its own:
//
//   for each tile of lines: for each step: store(total = combine(total, source))
//
// The segments of a scan with a period are further lines.

#include "compiler/tiling/Elementwise.h"
#include "compiler/tiling/Kernel.h"

using namespace mlir;

namespace corbel {

using namespace graph;

void tileScan(Kernel &kernel) {
  tile::Builder &b = kernel.b;
  auto op = cast<ScanOp>(kernel.anchor);
  auto axis = int64_t(op.getAxis());
  Type element = elementTypeOf(op);
  Expr length = shapeOf(op)[axis];
  Expr steps = op.getPeriod() ? Expr(int64_t(*op.getPeriod())) : length;

  // The space has the segments in place of the scanned axis.
  Shape shape(shapeOf(op));
  shape[axis] = op.getPeriod() ? ceilDiv(length, steps) : 1;
  Index accesses = kernel.accesses();
  for (Value operand : op->getOperands())
    llvm::append_range(accesses, accessesOf(operand, identityMap(shapeOf(op))));
  Space space{shape};
  space.columns =
      contiguousRun(shapeOf(op), llvm::to_vector(llvm::seq(axis + 1, rankOf(op))), accesses);
  space.rows = otherAxes(space.columns, rankOf(op));

  auto emitLines = [&](const Span &rows, const Span &columns) {
    Site site = siteOf(rows, columns);
    Value none = emitNumber(b, identityOf(op.getCombiner(), element), site.sizes);
    b.loop(steps, none, [&](Expr step, Value before) {
      Index index = space.at(0, rows.position, columns.position);
      index[axis] = index[axis] * steps + (op.getReverse() ? steps - 1 - step : step);
      Index inside = shape[axis] * steps == length ? Index() : Index{length - 1 - index[axis]};
      Site here = site.guardedBy(inside);
      Emitter emitter = kernel.emitter();
      if (Value decay = op.getDecay())
        before = emitMap(
            b, MapKind::Mul, element,
            {before, b.where(inside, emitter.emit(decay, index, here), b.numberLike(1, before))});
      Value x = b.where(inside, emitter.emit(op.getSource(), index, here), none);
      Value after = emitMap(b, mapKindOf(op.getCombiner()), element, {before, x});
      kernel.finish(op.getExclusive() ? before : after, index, here);
      return after;
    });
  };

  Expr rowCount = space.extent(space.rows), columnCount = space.extent(space.columns);
  Schedule s =
      kernel.choose({Workload::Kind::Lines, kernel.element, 1, rowCount, columnCount, steps});
  Index item = b.grid(
      {ceilDiv(rowCount, s.rows * s.blockRows), ceilDiv(columnCount, s.columns * s.blockColumns)});
  kernel.forTiles(
      tile::rowAxis, rowCount, s.rows, Share{item[0], s.blockRows}, [&](const Span &rows) {
        kernel.forTiles(tile::columnAxis, columnCount, s.columns, Share{item[1], s.blockColumns},
                        [&](const Span &columns) { emitLines(rows, columns); });
      });
}

} // namespace corbel
