// A work item is one tile of the machine, and takes its turns at the result's tiles:
//
//   for its batches: for its rows: for its columns:             (or columns, then rows)
//     sums = for each step of depth: dot(lhs tile, rhs tile, sums)
//     store(epilogue(sums))
//
// If one step takes the whole depth, the outer loop's operand is loaded there and stays. All items
// take as many turns, with masks past the end, so that those which share an operand can multicast
// it.

#include "targets/npu/TileProduct.h"

#include "compiler/layout/Product.h"
#include "compiler/tiling/Elementwise.h"
#include "targets/npu/Lowering.h"

using namespace mlir;

namespace corbel::npu {
namespace {

using tile::columnAxis;
using tile::rowAxis;

/// Adds the cost of computing `tensor` from the anchor's result. Conversions cost nothing.
void measureEpilogue(Value tensor, const Machine &machine, DenseSet<Value> &seen,
                     ProductProblem &problem) {
  Operation *op = tensor.getDefiningOp();
  if (!seen.insert(tensor).second || (op && graph::isAnchor(op)))
    return;
  if (auto map = dyn_cast_or_null<graph::MapOp>(op)) {
    if (map.getKind() != graph::MapKind::Cast)
      problem.epilogueCycles += elementwiseCost(op) > 1 ? machine.vector.specialCycles : 1;
    for (Value input : map.getInputs())
      measureEpilogue(input, machine, seen, problem);
    return;
  }
  auto view = dyn_cast_or_null<graph::ViewOp>(op);
  if (!op ||
      (view && view.getSource().getType().getNumElements() == view.getType().getNumElements()))
    problem.epilogueBytes += bytesPerElement(graph::elementTypeOf(tensor));
}

class ProductTiling {
public:
  ProductTiling(corbel::Kernel &kernel, Product matched, const Machine &machine,
                const CostModel &costs)
      : kernel(kernel), b(kernel.b), product(std::move(matched)),
        depth(corbel::product(product.depth)) {
    OpBuilder graph = kernel.graphBuilder();
    lhs = product.lhs(graph);
    rhs = product.rhs(graph);
    std::optional<ArrayType> type =
        arrayTypeFor(machine, graph::elementTypeOf(lhs), graph::elementTypeOf(rhs));
    takesStored = type && type != ArrayType::FP32 && kernel.element.getIntOrFloatBitWidth() == 32;
    if (!takesStored)
      type = kernel.element.isF32() ? arrayTypeFor(machine, kernel.element, kernel.element)
                                    : std::nullopt;

    ProductProblem problem{
        .batch = product.batch,
        .columns = product.columns,
        .rows = rowsAreLinear() ? Shape{product.rows} : Shape(product.rowShape),
        .depth = product.depth,
        .type = type,
        .operandBytes = bytesPerElement(takesStored ? graph::elementTypeOf(lhs) : kernel.element),
        .sumBytes = bytesPerElement(kernel.element),
        .resultBytes = bytesPerElement(graph::elementTypeOf(kernel.core))};
    DenseSet<Value> seen;
    measureEpilogue(kernel.core, machine, seen, problem);
    problem.epilogueCycles = std::max<int64_t>(problem.epilogueCycles, 1);
    plan = costs.plan(problem);
    kernel.schedule = {.rows = plan.rows, .columns = plan.columns, .depth = plan.depth};
    kernel.schedule.stages = plan.stages;
  }

  void run() {
    Index item = b.grid({plan.batchGroups, plan.rowGroups, plan.columnGroups});
    auto forRows = [&](function_ref<void(const Span &)> body) {
      forTurns(rowAxis, product.rows, plan.rows, item[1], plan.rowGroups, body);
    };
    auto forColumns = [&](function_ref<void(const Span &)> body) {
      forTurns(columnAxis, product.columns, plan.columns, item[2], plan.columnGroups, body);
    };
    bool isOneStep = isLessEqual(depth, plan.depth) == Answer::Yes;
    forTurns(rowAxis, product.batch, 1, item[0], plan.batchGroups, [&](const Span &turn) {
      batch = &turn;
      if (plan.rowsAreOuter)
        return forRows([&](const Span &rows) {
          Value held = isOneStep ? left(rows, 0) : Value();
          forColumns([&](const Span &columns) { emitTile(rows, columns, held, {}); });
        });
      forColumns([&](const Span &columns) {
        Value held = isOneStep ? right(0, columns) : Value();
        forRows([&](const Span &rows) { emitTile(rows, columns, {}, held); });
      });
    });
  }

private:
  bool rowsAreLinear() const {
    std::optional<Address> address = kernel.emitter().addressOf(lhs);
    Expr row = identityMap(graph::shapeOf(lhs))[1];
    return product.rowShape.size() < 2 || row == 0 ||
           (address && recombine(address->offset).strideAlong(row));
  }

  void forTurns(unsigned axis, Expr extent, int64_t size, Expr group, int64_t groups,
                function_ref<void(const Span &)> body) {
    b.loop(ceilDiv(extent, size * groups),
           [&](Expr turn) { body(Span(axis, (turn * groups + group) * size, size, extent)); });
  }

  Value left(const Span &rows, Expr step) {
    Span across(columnAxis, step * plan.depth, plan.depth, depth);
    Index index{batch->position, rows.position};
    llvm::append_range(index, delinearize(across.position, product.depth));
    return operand(lhs, index, siteOf(rows, across), across);
  }

  Value right(Expr step, const Span &columns) {
    Span down(rowAxis, step * plan.depth, plan.depth, depth);
    Index index{batch->position};
    llvm::append_range(index, delinearize(down.position, product.depth));
    index.push_back(columns.position);
    return operand(rhs, index, siteOf(down, columns), down);
  }

  /// A tile of an operand, with zeros past the end of the depth.
  Value operand(Value tensor, IndexRef index, const Site &own, const Span &step) {
    Site site = own.guardedBy(batch->guards);
    Value tile = takesStored ? kernel.emitter().emitStored(tensor, index, site)
                             : kernel.emitter().emit(tensor, index, site);
    if (!takesStored && getElementTypeOrSelf(tile) != kernel.element)
      tile = emitCast(b, tile, graph::elementTypeOf(tensor), kernel.element);
    return b.where(step.guards, tile, b.numberLike(0, tile));
  }

  void emitTile(const Span &rows, const Span &columns, Value heldLeft, Value heldRight) {
    auto format = [&](Value tensor) {
      return takesStored ? graph::elementTypeOf(tensor) : mlir::Type();
    };
    Value zero = b.number(0, kernel.element, {rows.size, columns.size});
    Value sums = b.loop(ceilDiv(depth, plan.depth), zero, [&](Expr step, Value partial) {
      Value x = heldLeft ? heldLeft : left(rows, step);
      Value y = heldRight ? heldRight : right(step, columns);
      return b.dot(x, y, partial, format(lhs), format(rhs));
    });
    kernel.finish(sums, product.resultIndex(batch->position, rows.position, columns.position),
                  siteOf(rows, columns).guardedBy(batch->guards));
  }

  corbel::Kernel &kernel;
  tile::Builder &b;
  Product product;
  Expr depth;
  Value lhs, rhs;
  /// Whether the array multiplies the operands' own type.
  bool takesStored = false;
  ProductPlan plan;
  const Span *batch = nullptr;
};

} // namespace

bool tileProduct(corbel::Kernel &kernel, const Machine &machine, const CostModel &costs) {
  std::optional<Product> product = kernel.anchor ? Product::match(kernel.anchor) : std::nullopt;
  if (product)
    ProductTiling(kernel, *product, machine, costs).run();
  return product.has_value();
}

} // namespace corbel::npu
