// Tiles a scatter, whose result holds the target already. Updates that differ on a *separating*
// axis cannot meet, so those axes are shared out, and the others are stepped through in order:
//
//   for each tile of rows: for each step: for each tile of columns: update the result
//
// One element of the result is thus only ever touched by one thread, and needs no atomics.

#include "compiler/tiling/Elementwise.h"
#include "compiler/tiling/Kernel.h"

using namespace mlir;

namespace corbel {
namespace {

using namespace graph;

/// Whether `coordinate` is `position` times a number, plus what no other index changes.
bool separates(Expr coordinate, Expr position) {
  std::optional<Expr> stride = coordinate.strideAlong(position);
  if (!stride || !stride->isConstant() || *stride == 0)
    return false;
  bool isAlone = true;
  coordinate.substitute(position, 0).forEachVariable([&](const Atom &atom) {
    isAlone &= atom.kind == Atom::Kind::Symbol;
  });
  return isAlone;
}

/// The steps are the space's outer axes.
Space spaceOf(ScatterOp op) {
  Space space{shapeOf(op.getUpdates())};
  Index index = identityMap(space.shape);
  Space::Axes trailing;
  for (auto [axis, position] : llvm::enumerate(index)) {
    auto separatesHere = [&](Expr coordinate) { return separates(coordinate, position); };
    if (op.getUnique() || position == 0 || llvm::any_of(op.getMap(), separatesHere)) {
      space.rows.push_back(int64_t(axis));
      trailing.push_back(int64_t(axis));
    } else {
      space.outer.push_back(int64_t(axis));
      trailing.clear();
    }
  }
  Index unknown(op.getAxes().size(), 0);
  Index accesses{linearize(corbel::interleave(op.getAxes(), unknown, op.getMap()), shapeOf(op))};
  for (Value operand : op->getOperands().drop_front())
    llvm::append_range(accesses, accessesOf(operand, index));
  space.columns = contiguousRun(space.shape, trailing, accesses);
  space.rows.pop_back_n(space.columns.size());
  return space;
}

void emitUpdates(Kernel &kernel, ScatterOp op, IndexRef index, const Site &site) {
  tile::Builder &b = kernel.b;
  Emitter emitter = kernel.emitter();
  Value mask = op.getMask() ? emitter.emit(op.getMask(), index, site) : Value();
  Type indexTile = tile::typeOf(site.sizes, b.getIndexType());
  Index chosen, guards = site.guards;
  // What is not to be stored is moved to just past the end, where a guard stops it.
  auto keepIf = [&](Value isWanted, Value position, Expr size) {
    Value kept = arith::SelectOp::create(b, isWanted, position, b.index(size, site.sizes));
    Expr coordinate = b.declare(kept, size + 1);
    guards.push_back(size - 1 - coordinate);
    return coordinate;
  };
  for (auto [indices, axis] : llvm::zip(op.getIndices(), op.getAxes())) {
    Expr size = shapeOf(op)[axis];
    auto [position, isOutside] = emitter.emitCoordinate(op, indices, size, index, site, mask);
    Value isWanted = arith::SelectOp::create(b, isOutside, b.numberLike(0, isOutside),
                                             mask ? mask : b.numberLike(1, isOutside));
    chosen.push_back(keepIf(isWanted, arith::IndexCastOp::create(b, indexTile, position), size));
  }
  if (mask && chosen.empty())
    keepIf(mask, b.index(0, site.sizes), 1);

  Index place = corbel::interleave(op.getAxes(), chosen, applyMap(op.getMap(), index));
  Expr offset = recombine(linearize(place, shapeOf(op)));
  Type element = elementTypeOf(op);
  Value value = emitter.emit(op.getUpdates(), index, site);
  if (std::optional<Combiner> combiner = op.getCombiner()) {
    Value old = fromStored(b, b.load(kernel.output, offset, guards, site.sizes), element);
    value = emitMap(b, mapKindOf(*combiner), element, {old, value});
  }
  b.store(toStored(b, value, element), kernel.output, offset, guards);
}

} // namespace

void tileScatter(Kernel &kernel) {
  auto op = cast<ScatterOp>(kernel.anchor);
  Space space = spaceOf(op);
  Expr steps = space.extent(space.outer), rowCount = space.extent(space.rows),
       columnCount = space.extent(space.columns);
  Schedule s =
      kernel.choose({Workload::Kind::Lines, kernel.element, 1, rowCount, columnCount, steps});
  Index item = kernel.b.grid(
      {ceilDiv(rowCount, s.rows * s.blockRows), ceilDiv(columnCount, s.columns * s.blockColumns)});
  Share rowShare{item[0], s.blockRows}, columnShare{item[1], s.blockColumns};
  kernel.forTiles(tile::rowAxis, rowCount, s.rows, rowShare, [&](const Span &rows) {
    kernel.b.loop(steps, [&](Expr step) {
      kernel.forTiles(tile::columnAxis, columnCount, s.columns, columnShare,
                      [&](const Span &columns) {
                        emitUpdates(kernel, op, space.at(step, rows.position, columns.position),
                                    siteOf(rows, columns));
                      });
    });
  });
}

} // namespace corbel
