// Tiles a kernel whose results are independent: elementwise chains, copies, gathers and stencils.
//
//   for each work item: for its tiles of rows: for its tiles of columns: store(emit(result))

#include "compiler/tiling/Kernel.h"

using namespace mlir;

namespace corbel {
namespace {

using namespace graph;
using Kind = Workload::Kind;

/// A tensor to compute, and where in the kernel's result its first element goes.
struct Piece {
  Value tensor;
  Index origin;
  Space space;
  Schedule schedule;

  Shape grid() const {
    return {space.extent(space.outer),
            ceilDiv(space.extent(space.rows), schedule.rows * schedule.blockRows),
            ceilDiv(space.extent(space.columns), schedule.columns * schedule.blockColumns)};
  }
};

/// An axis outside the columns along which some access is contiguous, while it strides across them.
std::optional<int64_t> transposedAxis(const Space &space, IndexRef accesses) {
  Index index = identityMap(space.shape);
  for (int64_t axis : llvm::reverse(space.rows))
    for (Expr access : accesses) {
      auto strides = [&](int64_t column) { return access.dependsOn(index[column]); };
      if (access.strideAlong(index[axis]) == 1 && llvm::any_of(space.columns, strides))
        return axis;
    }
  return std::nullopt;
}

Expr tapsOf(Operation *stencil) {
  if (auto window = dyn_cast<WindowOp>(stencil))
    return llvm::product_of(window.getSizes());
  return product(shapeOf(stencil->getOperand(1)).drop_back());
}

Piece plan(Kernel &kernel, Value tensor, Index origin, bool plain) {
  Space space{shapeOf(tensor)};
  int64_t rank = rankOf(tensor);
  Space::Axes all = otherAxes({}, rank);
  Workload workload{plain ? Kind::Plain : Kind::Pointwise, kernel.element};
  std::optional<int64_t> rowAxis;
  if (plain) {
    space.columns = all;
  } else if (kernel.anchor && rank >= 2) {
    workload.kind = Kind::Stencil;
    workload.depth = tapsOf(kernel.anchor);
    space.columns = {rank - 1};
    rowAxis = rank - 2;
  } else if (kernel.isStage()) {
    space.columns = {rank - 1};
    rowAxis = rank - 2;
  } else {
    Index index = identityMap(space.shape), accesses = accessesOf(tensor, index);
    accesses.push_back(tensor == kernel.core ? kernel.outputOffset
                                             : linearize(index, shapeOf(kernel.core)));
    // A piece that is one element wide is stored with a stride, which vectors do not help.
    bool isSliver = rank > 0 && space.shape.back() == 1 && shapeOf(kernel.core).back() != 1;
    if (!isSliver)
      space.columns = contiguousRun(space.shape, all, accesses);
    space.rows = otherAxes(space.columns, rank);
    rowAxis = transposedAxis(space, accesses);
    if (rowAxis)
      workload.kind = Kind::Transpose;
  }
  if (rowAxis) {
    space.rows = {*rowAxis};
    space.outer = otherAxes(space.columns, rank);
    llvm::erase(space.outer, *rowAxis);
  }
  workload.batch = space.extent(space.outer);
  workload.rows = space.extent(space.rows);
  workload.columns = space.extent(space.columns);
  return {tensor, std::move(origin), space, kernel.choose(workload)};
}

/// Where a stencil's work item is a whole row of pixels, the tiles that touch its ends get loops of
/// their own, which leaves the others with no masks.
void forRows(Kernel &kernel, const Piece &piece, Share share,
             function_ref<void(const Span &)> body) {
  Expr extent = piece.space.extent(piece.space.rows);
  int64_t size = piece.schedule.rows;
  std::optional<Slide> slide;
  if (kernel.anchor && kernel.style.peelsEdges() && piece.space.rows.size() == 1 &&
      piece.grid()[1] == 1)
    slide = slideOf(kernel.anchor, piece.space.rows[0]);
  if (!slide)
    return kernel.forTiles(tile::rowAxis, extent, size, share, body);

  int64_t inside =
      std::max<int64_t>(slide->inputLines + slide->low - slide->span + slide->stride, 0) /
      slide->stride;
  int64_t first = std::min(divideUp(std::max<int64_t>(slide->low, 0), size * slide->stride) * size,
                           slide->lines);
  int64_t last = inside >= slide->lines ? slide->lines : std::max(inside / size * size, first);
  for (auto [begin, end] :
       {std::pair<int64_t, int64_t>{0, first}, {first, last}, {last, slide->lines}})
    kernel.forTiles(tile::rowAxis, end - begin, size, {}, [&](const Span &span) {
      body({tile::rowAxis, begin + span.origin, span.size});
    });
}

void emitItem(Kernel &kernel, const Piece &piece, IndexRef item) {
  const Space &space = piece.space;
  const Schedule &schedule = piece.schedule;
  Share rowShare{item[1], schedule.blockRows}, columnShare{item[2], schedule.blockColumns};
  forRows(kernel, piece, rowShare, [&](const Span &rows) {
    kernel.forTiles(tile::columnAxis, space.extent(space.columns), schedule.columns, columnShare,
                    [&](const Span &columns) {
                      Index index = space.at(item[0], rows.position, columns.position);
                      Site site = siteOf(rows, columns);
                      Value tile = kernel.emitter().emit(piece.tensor, index, site);
                      for (auto [position, origin] : llvm::zip(index, piece.origin))
                        position += origin;
                      kernel.store(tile, index, site);
                    });
  });
}

/// Gives each input of a concatenation work items of its own, which need no masks.
void tileConcat(Kernel &kernel, ConcatOp concat, bool plain) {
  std::vector<Piece> pieces;
  Index origin(rankOf(concat), 0);
  Expr total = 0;
  for (Value input : concat.getInputs()) {
    Piece &piece = pieces.emplace_back(plan(kernel, input, origin, plain));
    // A kernel has one shape of workgroup, and where edges are masked any schedule will do.
    if (!kernel.style.peelsEdges())
      kernel.schedule = piece.schedule = pieces.front().schedule;
    total += product(piece.grid());
    origin[concat.getAxis()] += shapeOf(input)[concat.getAxis()];
  }
  Expr item = kernel.b.grid(total)[0];
  for (const Piece &piece : pieces) {
    Expr count = product(piece.grid());
    kernel.b.when(min(item, count - 1 - item), [&] {
      Expr own = kernel.b.declare(kernel.b.index(item), count);
      emitItem(kernel, piece, delinearize(own, piece.grid()));
    });
    item = item - count;
  }
}

} // namespace

void tilePointwise(Kernel &kernel, bool plain) {
  if (auto concat = kernel.core.getDefiningOp<ConcatOp>())
    return tileConcat(kernel, concat, plain);
  Piece whole = plan(kernel, kernel.core, {}, plain);
  Shape extents = whole.grid();
  Band band = kernel.rowsOf(extents[0]);
  extents[0] = band.count;
  Index item = kernel.grid(extents);
  item[0] += band.first;
  emitItem(kernel, whole, item);
}

} // namespace corbel
