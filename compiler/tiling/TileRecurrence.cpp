// Tiles a recurrence. A work item takes a group, or some of its rows, through all the steps:
//
//   for each step: for each variable: { for its tiles: store(emit(variable)); barrier }
//
// The variables live in the result, so their size is not bounded by a worker's scratch memory.

#include "compiler/layout/Product.h"
#include "compiler/tiling/Elementwise.h"
#include "compiler/tiling/Kernel.h"
#include "dialects/graph/Recurrence.h"
#include "dialects/graph/Views.h"

using namespace mlir;

namespace corbel {
namespace {

using namespace graph;
using tile::columnAxis;
using tile::rowAxis;

/// Vectors in a tile of a variable without a product. Its activations are long chains.
constexpr int64_t pointwiseVectors = 2;

bool hasProduct(Value tensor, DenseSet<Value> &seen) {
  Operation *op = tensor.getDefiningOp();
  return op && seen.insert(tensor).second &&
         (isa<MatMulOp>(op) ||
          llvm::any_of(op->getOperands(), [&](Value each) { return hasProduct(each, seen); }));
}

bool hasProduct(Value tensor) {
  DenseSet<Value> seen;
  return hasProduct(tensor, seen);
}

class RecurrenceTiling {
public:
  RecurrenceTiling(Kernel &kernel, bool plain)
      : kernel(kernel), b(kernel.b), op(cast<RecurOp>(kernel.anchor)), layout(op),
        output(b.getBlock()->getArguments().back()),
        // The buffer after the operands' is the result's.
        storage(op->getBlock()->addArgument(op.getType(), op.getLoc())),
        s(kernel.choose(plain ? Workload{Workload::Kind::Plain, kernel.element} : workloadOf(op))) {
  }

  void run() {
    ShapeRef shape = shapeOf(op.getVariables().front());
    Index item = b.grid({shape[1], op.getRowwise() ? ceilDiv(shape[2], s.rows) : 1});
    group = item[0];
    block = item[1];

    for (auto [position, input] : llvm::enumerate(op.getInputs())) {
      Value argument = op.getBody().getArgument(position);
      if (position >= op.getCarried().size()) {
        argument.replaceAllUsesWith(input);
        continue;
      }
      size_t variable = op.getCarried()[position];
      computeRows(input, variable, -1);
      readFromStorage(argument, variable, 1);
    }
    b.barrier();

    // PoCL miscompiles barriers in a loop that may not be entered, so there is always a step to
    // mask.
    Expr steps = kernel.style.peelsEdges() ? shape[0] : max(shape[0], 1);
    if (steps != shape[0])
      hasSteps = {shape[0] - 1};
    b.loop(steps, [&](Expr step) {
      for (auto [variable, tensor] : llvm::enumerate(op.getVariables())) {
        if (kernel.style.peelsEdges() && op.getRowwise() && hasProduct(tensor))
          computeProduct(tensor, variable, step);
        else
          computeRows(tensor, variable, step);
        b.barrier();
        readFromStorage(tensor, variable, 0);
      }
    });
  }

private:
  /// From now on `tensor` is loaded, as what `variable` was `delay` steps earlier.
  void readFromStorage(Value tensor, size_t variable, int64_t delay) {
    Index at = identityMap(shapeOf(tensor));
    Expr offset = layout.offsetOf(variable, at[0] - delay, IndexRef(at).drop_front());
    OpBuilder graph = kernel.graphBuilder();
    tensor.replaceAllUsesWith(view(graph, op.getLoc(), storage, shapeOf(tensor), offset));
  }

  /// An initial value has no axis of steps.
  void computeTile(Value tensor, size_t variable, Expr step, const Span &rows,
                   const Span &columns) {
    Index index{step, group, rows.position, columns.position};
    Site site = siteOf(rows, columns).guardedBy(hasSteps);
    Value tile = kernel.emitter().emit(tensor, IndexRef(index).take_back(rankOf(tensor)), site);
    b.store(toStored(b, tile, elementTypeOf(tensor)), output,
            layout.offsetOf(variable, step, IndexRef(index).drop_front()), site.guards);
  }

  void computeRows(Value tensor, size_t variable, Expr step) {
    int64_t height = s.rows, width = s.columns;
    if (kernel.style.peelsEdges()) {
      height = 1;
      if (!hasProduct(tensor))
        width = std::min(width, pointwiseVectors * kernel.granule(columnAxis));
    }
    auto share = op.getRowwise() ? std::optional(Share{block, s.rows / height}) : std::nullopt;
    kernel.forTiles(rowAxis, typeOf(tensor).getSize(-2), height, share, [&](const Span &rows) {
      kernel.forTiles(
          columnAxis, typeOf(tensor).getSize(-1), width, std::nullopt,
          [&](const Span &columns) { computeTile(tensor, variable, step, rows, columns); });
    });
  }

  /// All of the item's rows share each load of the weights. The last item may have fewer, so there
  /// are tiles of a few heights; rows past the end repeat the last one.
  void computeProduct(Value tensor, size_t variable, Expr step) {
    Expr total = typeOf(tensor).getSize(-2), first = block * s.rows;
    Expr count = min(total - first, s.rows), rest = mod(total, s.rows);
    for (int64_t lower = 0, height = 1; lower < s.rows;
         lower = std::exchange(height, std::min(2 * height, s.rows))) {
      if (height < s.rows && rest.isConstant() &&
          (rest.offset() <= lower || rest.offset() > height))
        continue;
      b.when(min(count - lower - 1, height - count), [&] {
        Span rows(rowAxis, first, height);
        if (height > lower + 1)
          rows.position = min(rows.position, total - 1);
        sweep(typeOf(tensor).getSize(-1), s.columns * (s.rows / height >= 4 ? 2 : 1), step,
              [&](const Span &columns) { computeTile(tensor, variable, step, rows, columns); });
      });
    }
  }

  /// Odd steps go backwards, and so start with the weights that are still in the cache.
  void sweep(Expr extent, int64_t width, Expr step, function_ref<void(const Span &)> body) {
    Expr tiles = floorDiv(extent, width), edge = tiles * width;
    b.loop(tiles, [&](Expr i) {
      Expr tile = b.declare(b.index(i + mod(step, 2) * (tiles - 1 - 2 * i)), tiles);
      body(Span(columnAxis, tile * width, width));
    });
    Expr rest = mod(extent, width);
    int64_t unit = std::min(kernel.granule(columnAxis), width);
    if (rest.isConstant() && rest != 0)
      unit = int64_t(llvm::alignTo(rest.offset(), unit));
    b.loop(ceilDiv(rest, unit),
           [&](Expr i) { body(Span(columnAxis, edge + i * unit, unit, extent)); });
  }

  Kernel &kernel;
  tile::Builder &b;
  RecurOp op;
  RecurrenceLayout layout;
  /// The result, as a buffer and as a tensor.
  Value output, storage;
  Schedule s;
  /// This work item.
  Expr group, block;
  /// Guards the steps, where their loop does not.
  Index hasSteps;
};

} // namespace

void tileRecurrence(Kernel &kernel, bool plain) { RecurrenceTiling(kernel, plain).run(); }

} // namespace corbel
