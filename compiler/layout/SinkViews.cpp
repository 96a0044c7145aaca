// Chooses layouts across the whole graph by moving views downstream.

#include "compiler/Passes.h"
#include "compiler/constants/Weights.h"
#include "dialects/graph/Views.h"

using namespace mlir;

namespace corbel {

#define GEN_PASS_DEF_SINKVIEWS
#include "compiler/Passes.h.inc"

namespace {

using namespace graph;
using Axes = SmallVector<int64_t>;

/// Elements along the last axis that should stay regular when a map changes shape: the widest
/// vector register's worth.
constexpr int64_t vectorLanes = 16;

Axes inverse(ArrayRef<int64_t> order) {
  Axes result(order.size());
  for (auto [position, axis] : llvm::enumerate(order))
    result[axis] = int64_t(position);
  return result;
}

Axes sorted(Axes axes) {
  llvm::sort(axes);
  return axes;
}

/// Whether `operand`, read through `map` from `shape`, can be loaded a vector at a time.
bool staysRegular(Value operand, IndexRef map, ShapeRef shape) {
  auto view = operand.getDefiningOp<ViewOp>();
  if (!view || shape.empty())
    return true;
  if (!composesWith(operand, map))
    return false;
  Index index = identityMap(shape);
  Expr lane = Expr::lane(0, vectorLanes);
  Expr offset = linearize(applyMap(view.getMap(), map), shapeOf(view.getSource()));
  return offset.strideAlong(index.back()) ||
         offset.substitute(index.back(), vectorLanes * Expr::index(shape.size()) + lane)
             .strideAlong(lane);
}

/// Rebuilds one operation on the source of a view that it reads, with the view after it.
class Sinker {
public:
  Sinker(Operation *op, ViewOp leader)
      : b(op), location(op->getLoc()), leader(leader), source(leader.getSource()) {}

  Value sink(MapOp op) {
    ShapeRef shape = shapeOf(source);
    std::optional<Index> undo = invertMap(leader.getMap(), shape, op.getType().getShape());
    if (!undo || !llvm::all_of(op.getInputs(), [&](Value input) {
          return input == leader || staysRegular(input, *undo, shape);
        }))
      return {};
    SmallVector<Value> inputs;
    for (Value input : op.getInputs())
      inputs.push_back(input == leader ? source : view(b, location, input, shape, *undo));
    Value moved = MapOp::create(b, location, op.getType().with(shape), op.getKind(), inputs);
    return view(b, location, moved, op.getType().getShape(), leader.getMap());
  }

  /// Every other operation only has its axes renumbered, which takes a transposition.
  Value sink(Operation *op) {
    auto found = asPermutation(leader.getMap(), shapeOf(source), shapeOf(leader));
    if (!found)
      return {};
    order = *found;
    Axes back = inverse(order);
    auto type = typeOf(op->getResult(0));
    auto movedType = [&] { return type.with(permute(type.getShape(), back)); };
    return TypeSwitch<Operation *, Value>(op)
        .Case([&](PadOp pad) {
          Index low = permute(pad.getLow(), back);
          return restore(PadOp::create(b, location, movedType(), source, low, pad.getFill()));
        })
        .Case([&](WindowOp window) {
          Index low = permute(window.getLow(), back);
          return restore(WindowOp::create(b, location, movedType(), window.getCombiner(), source,
                                          permute(window.getSizes(), back),
                                          permute(window.getStrides(), back),
                                          permute(window.getDilations(), back), low));
        })
        .Case([&](ConcatOp concat) {
          auto inputs = llvm::map_to_vector(
              concat.getInputs(), [&](Value input) { return transpose(b, location, input, back); });
          return restore(ConcatOp::create(b, location, inputs, order[concat.getAxis()]));
        })
        .Case<SoftmaxOp, NormalizeOp>([&](auto original) {
          auto moved = cast<decltype(original)>(b.clone(*original));
          moved.getSourceMutable().set(source);
          moved.setAxes(sourceAxes(original.getAxes()));
          moved.getResult().setType(movedType());
          return restore(moved);
        })
        .Case([&](ReduceOp reduce) { return sinkReduction(reduce); })
        .Default(Value());
  }

private:
  Value restore(Value moved) { return transpose(b, location, moved, order); }

  Axes sourceAxes(ArrayRef<int64_t> axes) { return sorted(Axes(permute(order, axes))); }

  Value sinkReduction(ReduceOp op) {
    Value moved = ReduceOp::create(b, location, op.getCombiner(), source, sourceAxes(op.getAxes()));
    Axes kept(permute(order, otherAxes(op.getAxes(), rankOf(source)))), ascending = sorted(kept);
    for (int64_t &axis : kept)
      axis = llvm::find(ascending, axis) - ascending.begin();
    return transpose(b, location, moved, kept);
  }

  OpBuilder b;
  Location location;
  ViewOp leader;
  Value source;
  /// The source's axis for each of the leader's.
  Axes order;
};

struct SinkViews : impl::SinkViewsBase<SinkViews> {
  void runOnOperation() override {
    Block &body = getOperation().front();
    Weights weights(body);
    // One sweep suffices: a view that has moved is met again at its new readers.
    for (Operation &op : llvm::make_early_inc_range(body))
      if (Value replacement = rewrite(&op, weights); replacement && replacement != op.getResult(0))
        op.getResult(0).replaceAllUsesWith(replacement);
    eraseUnused(body);
  }

  static Value rewrite(Operation *op, const Weights &weights) {
    if (op->getNumResults() != 1 || weights.contains(op->getResult(0)))
      return {};
    if (auto chained = dyn_cast<ViewOp>(op)) {
      if (!chained.getSource().getDefiningOp<ViewOp>())
        return {};
      OpBuilder b(op);
      return view(b, op->getLoc(), chained.getSource(), shapeOf(chained), chained.getMap());
    }
    for (Value operand : op->getOperands()) {
      auto leader = operand.getDefiningOp<ViewOp>();
      if (!leader || weights.contains(leader.getSource()))
        continue;
      Sinker sinker(op, leader);
      auto map = dyn_cast<MapOp>(op);
      if (Value moved = map ? sinker.sink(map) : sinker.sink(op))
        return moved;
    }
    return {};
  }
};

} // namespace
} // namespace corbel
