// Chooses layouts across the whole graph by moving views downstream.

#include "compiler/Passes.h"
#include "compiler/constants/Weights.h"
#include "compiler/layout/GroupNorm.h"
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

/// The axis of `op` that comes closest to running along its source's memory, if that is not the
/// last one already. A broadcast has no say in the layout.
std::optional<int64_t> misplacedAxis(ViewOp op) {
  ShapeRef source = shapeOf(op.getSource());
  Index index = identityMap(shapeOf(op));
  Expr offset = linearize(op.getMap(), source);
  std::optional<int64_t> best, last;
  int64_t shortest = vectorLanes;
  for (auto [axis, i] : llvm::enumerate(index)) {
    if (i == 0)
      continue;
    if (!offset.dependsOn(i))
      return std::nullopt;
    last = axis;
    int64_t stride = std::abs(offset.strideAlong(i).value_or(0).asConstant().value_or(0));
    if (stride > 0 && stride < shortest) {
      best = axis;
      shortest = stride;
    }
  }
  // Only the source's own last axis counts: a short row is no reason to turn an image.
  bool isInnermost = best && op.getMap().back().dependsOn(index[*best]);
  return isInnermost && best != last ? best : std::nullopt;
}

/// An operand, seen as `source` read through `map`.
struct Leader {
  Value operand, source;
  Index map;
};

/// `op` as a view whose last axis is `axis`, and a transposition.
Leader splitTransposition(ViewOp op, int64_t axis) {
  Axes order = otherAxes(axis, rankOf(op));
  order.push_back(axis);
  OpBuilder b(op.getContext());
  b.setInsertionPointAfter(op);
  return {op, transpose(b, op.getLoc(), op, order), permute(identityMap(shapeOf(op)), order)};
}

/// Rebuilds one operation on the source of a view that it reads, with the view after it.
class Sinker {
public:
  Sinker(Operation *op, const Leader &view)
      : b(op), location(op->getLoc()), leader(view.operand), source(view.source), map(view.map) {}

  Value run(Operation *op) {
    auto elementwise = dyn_cast<MapOp>(op);
    return elementwise ? sink(elementwise) : sink(op);
  }

private:
  Value sink(MapOp op) {
    ShapeRef shape = shapeOf(source);
    std::optional<Index> undo = invertMap(map, shape, op.getType().getShape());
    if (!undo || !llvm::all_of(op.getInputs(), [&](Value input) {
          return input == leader || staysRegular(input, *undo, shape);
        }))
      return {};
    SmallVector<Value> inputs;
    for (Value input : op.getInputs())
      inputs.push_back(input == leader ? source : view(b, location, input, shape, *undo));
    Value moved = MapOp::create(b, location, op.getType().with(shape), op.getKind(), inputs);
    return view(b, location, moved, op.getType().getShape(), map);
  }

  /// Every other operation only has its axes renumbered, which takes a transposition.
  Value sink(Operation *op) {
    auto found = asPermutation(map, shapeOf(source), shapeOf(leader));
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

  Value restore(Value moved) { return transpose(b, location, moved, order); }

  Axes sourceAxes(ArrayRef<int64_t> axes) { return sorted(Axes(permute(order, axes))); }

  Value sinkReduction(ReduceOp op) {
    Value moved = ReduceOp::create(b, location, op.getCombiner(), source, sourceAxes(op.getAxes()));
    moved.setType(typeOf(moved).with(elementTypeOf(op)));
    Axes kept(permute(order, otherAxes(op.getAxes(), rankOf(source)))), ascending = sorted(kept);
    for (int64_t &axis : kept)
      axis = llvm::find(ascending, axis) - ascending.begin();
    return transpose(b, location, moved, kept);
  }

  OpBuilder b;
  Location location;
  Value leader, source;
  Index map;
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
    SmallVector<ViewOp> views;
    for (Value operand : op->getOperands())
      if (auto each = operand.getDefiningOp<ViewOp>(); each && !weights.contains(each.getSource()))
        views.push_back(each);
    for (ViewOp each : views)
      if (Value moved = Sinker(op, {each, each.getSource(), Index(each.getMap())}).run(op))
        return moved;
    if (auto norm = dyn_cast<NormalizeOp>(op); norm && !views.empty()) {
      OpBuilder b(op);
      if (Value moved = normalizeSource(b, norm, views[0]))
        return view(b, op->getLoc(), moved, shapeOf(norm), views[0].getMap());
    }
    for (ViewOp each : views)
      if (std::optional<int64_t> axis = misplacedAxis(each))
        if (Value moved = Sinker(op, splitTransposition(each, *axis)).run(op))
          return moved;
    return {};
  }
};

} // namespace
} // namespace corbel
