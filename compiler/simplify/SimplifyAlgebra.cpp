// The simplify-algebra pass: rewrites that change no bit of any result.

#include "compiler/Passes.h"
#include "compiler/simplify/Access.h"
#include "compiler/simplify/Patterns.h"
#include "dialects/graph/Views.h"

#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;
using namespace corbel::graph;

namespace corbel {

#define GEN_PASS_DEF_SIMPLIFYALGEBRA
#include "compiler/Passes.h.inc"

using namespace simplify;

namespace {

/// Whether `tensor` is a splat of exactly this number; 0 and -0 differ. For integers, -1 is all
/// ones.
bool holds(Value tensor, double number) {
  auto splat = tensor.getDefiningOp<SplatOp>();
  return splat && splat.getValue() == numberOf(elementTypeOf(tensor), number);
}

Value operandOf(Value tensor, MapKind kind) {
  auto op = tensor.getDefiningOp<MapOp>();
  return op && op.getKind() == kind ? op.getInputs()[0] : Value();
}

/// What `x kind y` is, if that is one of the two, and null otherwise.
Value withoutIdentity(MapKind kind, Value x, Value y) {
  bool isFloat = isa<FloatType>(elementTypeOf(x));
  auto xIf = [&](bool condition) { return condition ? x : Value(); };
  switch (kind) {
  case MapKind::Add:
    // -0 + 0 is 0, so only -0 changes nothing.
    return xIf(holds(y, -0.0));
  case MapKind::Sub:
  case MapKind::Xor:
  case MapKind::Shl:
  case MapKind::Shr:
    return xIf(holds(y, 0));
  case MapKind::Mul:
    return !isFloat && holds(y, 0) ? y : xIf(holds(y, 1));
  case MapKind::Div:
  case MapKind::Pow:
    return xIf(holds(y, 1));
  case MapKind::And:
    return holds(y, 0) ? y : xIf(x == y || holds(y, -1));
  case MapKind::Or:
    return holds(y, -1) ? y : xIf(x == y || holds(y, 0));
  case MapKind::Min:
    return xIf(x == y || (isFloat && holds(y, HUGE_VAL)));
  case MapKind::Max:
    return xIf(x == y || (isFloat && holds(y, -HUGE_VAL)));
  default:
    return {};
  }
}

bool isCommutative(MapKind kind) {
  return llvm::is_contained({MapKind::Add, MapKind::Mul, MapKind::Min, MapKind::Max, MapKind::And,
                             MapKind::Or, MapKind::Xor},
                            kind);
}

/// Whether a cast to `to` and back gives every value of `from` again.
bool survives(Type from, Type to) {
  if (isa<FloatType>(from))
    return isAtLeastAsPrecise(to, from);
  auto real = dyn_cast<FloatType>(to);
  return !isMinifloat(to) && from.getIntOrFloatBitWidth() <=
                                 (real ? real.getFPMantissaWidth() : to.getIntOrFloatBitWidth());
}

Value withoutIdentity(MapOp op) {
  ValueRange inputs = op.getInputs();
  switch (op.getKind()) {
  case MapKind::Neg:
    return operandOf(inputs[0], MapKind::Neg);
  case MapKind::Cast: {
    Value original = operandOf(inputs[0], MapKind::Cast);
    bool isRoundTrip = original && original.getType() == op.getType() &&
                       survives(elementTypeOf(op), elementTypeOf(inputs[0]));
    return isRoundTrip ? original : Value();
  }
  case MapKind::Select:
    if (!inputs[0].getDefiningOp<SplatOp>())
      return {};
    return inputs[holds(inputs[0], 0) ? 2 : 1];
  default:
    Value same = withoutIdentity(op.getKind(), inputs.front(), inputs.back());
    if (!same && isCommutative(op.getKind()))
      return withoutIdentity(op.getKind(), inputs[1], inputs[0]);
    return same;
  }
}

LogicalResult removeIdentity(MapOp op, PatternRewriter &rewriter) {
  Value same = withoutIdentity(op);
  if (same)
    rewriter.replaceOp(op, same);
  return success(same != nullptr);
}

/// The expressions through which `tensor` depends on its indices.
Index dependenceOf(Value tensor) {
  if (auto view = tensor.getDefiningOp<ViewOp>())
    return Index(view.getMap());
  if (auto iota = tensor.getDefiningOp<IotaOp>())
    return {iota.getValue()};
  return tensor.getDefiningOp<SplatOp>() ? Index() : identityMap(shapeOf(tensor));
}

/// A view with no elements may have any map. Whether this one stays in its source regardless.
bool isAlwaysInRange(Value tensor) {
  if (auto view = tensor.getDefiningOp<ViewOp>())
    return llvm::all_of_zip(view.getMap(), shapeOf(view.getSource()), isWithin);
  // The index of an empty axis is 0 too, so a stored tensor seems to be repeated along it.
  return isa_and_nonnull<SplatOp, IotaOp>(tensor.getDefiningOp()) ||
         llvm::all_of_zip(identityMap(shapeOf(tensor)), shapeOf(tensor), isWithin);
}

/// Computes a map only along the axes on which an operand varies, and broadcasts the result. For
/// splats that leaves a scalar, which then folds.
LogicalResult computeBeforeBroadcast(MapOp op, PatternRewriter &rewriter) {
  Index dependence;
  for (Value input : op.getInputs())
    llvm::append_range(dependence, dependenceOf(input));

  ShapeRef shape = shapeOf(op);
  SmallVector<int64_t> repeated;
  Shape small;
  Index expansion;
  for (auto [axis, index] : llvm::enumerate(identityMap(shape))) {
    bool varies = dependsOn(dependence, index);
    expansion.push_back(varies ? Expr::index(small.size(), shape[axis]) : 0);
    varies ? small.push_back(shape[axis]) : repeated.push_back(int64_t(axis));
  }
  Expr repeats = product(permute(shape, repeated));
  if (repeats == 1 || (repeats.range().low < 1 && !llvm::all_of(op.getInputs(), isAlwaysInRange)))
    return failure();

  auto inputs = llvm::map_to_vector<3>(op.getInputs(), [&](Value input) {
    return view(rewriter, op.getLoc(), input, small, expansion);
  });
  Value once = MapOp::create(rewriter, op.getLoc(), op.getType().with(small), op.getKind(), inputs);
  rewriter.replaceOp(op, broadcastAlong(rewriter, op.getLoc(), once, shape, repeated));
  return success();
}

/// Whether `op` reads all of its source, and only the run will tell if it repeats some axis.
bool broadcastsAtRunTime(ViewOp op) {
  Index indices = identityMap(shapeOf(op));
  bool isOpen = false;
  for (auto [position, size] : llvm::zip_equal(op.getMap(), shapeOf(op.getSource()))) {
    auto mayRepeat = [&](Expr i) { return i != 0 && position == i * min(max(size - 1, 0), 1); };
    const Atom *index = position.asAtom();
    if (size == 1 || (index && index->extent == size))
      continue;
    if (size.isConstant() || llvm::none_of(indices, mayRepeat))
      return false;
    isOpen = true;
  }
  return isOpen;
}

/// The same for such a broadcast, where all operands but splats share it.
LogicalResult computeBeforeOpenBroadcast(MapOp op, PatternRewriter &rewriter) {
  ViewOp shared;
  for (Value input : op.getInputs()) {
    auto each = input.getDefiningOp<ViewOp>();
    if (!shared)
      shared = each;
    if (!input.getDefiningOp<SplatOp>() &&
        (!each || each.getMap() != shared.getMap() ||
         shapeOf(each.getSource()) != shapeOf(shared.getSource())))
      return failure();
  }
  if (!shared || !broadcastsAtRunTime(shared))
    return failure();

  ShapeRef small = shapeOf(shared.getSource());
  auto inputs = llvm::map_to_vector<3>(op.getInputs(), [&](Value input) -> Value {
    if (auto splat = input.getDefiningOp<SplatOp>())
      return SplatOp::create(rewriter, op.getLoc(), splat.getType().with(small), splat.getValue());
    return input.getDefiningOp<ViewOp>().getSource();
  });
  Value once = MapOp::create(rewriter, op.getLoc(), op.getType().with(small), op.getKind(), inputs);
  rewriter.replaceOp(op, view(rewriter, op.getLoc(), once, shapeOf(op), shared.getMap()));
  return success();
}

struct SimplifyAlgebra : impl::SimplifyAlgebraBase<SimplifyAlgebra> {
  void runOnOperation() override {
    // Formulas and broadcasts say more than their elements do, so evaluation is the last resort.
    RewritePatternSet patterns(&getContext());
    ViewOp::getCanonicalizationPatterns(patterns, &getContext());
    patterns.add(removeIdentity, 3);
    addIndexPatterns(patterns, 2);
    patterns.add(computeBeforeBroadcast, 1);
    patterns.add(computeBeforeOpenBroadcast, 1);
    addConstantPatterns(patterns, 0);
    // Stopping short of a fixed point still leaves a correct graph.
    (void)applyPatternsGreedily(getOperation(), std::move(patterns),
                                GreedyRewriteConfig().setUseTopDownTraversal());
  }
};

} // namespace
} // namespace corbel
