// Finds constant tensors, and tensors that must not be approximated.

#include "compiler/simplify/Analysis.h"

#include "compiler/constants/Evaluate.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Iterators.h"

using namespace mlir;
using namespace corbel::graph;

namespace corbel::simplify {

ValueSet findConstants(Operation *root) {
  ValueSet constants;
  root->walk([&](Operation *op) {
    auto isKnown = [&](Value operand) { return constants.contains(operand); };
    if (llvm::all_of(op->getOperands(), isKnown) && isEvaluable(op) && !isa<PackOp>(op))
      constants.insert(op->getResult(0));
  });
  return constants;
}

bool isConstant(const Access &access, const ValueSet &constants) {
  return access.tensor.getDefiningOp<SplatOp>() || constants.contains(access.tensor);
}

bool isRounding(Operation *op) {
  auto map = dyn_cast<MapOp>(op);
  if (!map)
    return false;
  if (map.getKind() == MapKind::Cast)
    return isa<FloatType>(elementTypeOf(map.getInputs()[0])) &&
           (isa<IntegerType>(elementTypeOf(map)) || isMinifloat(elementTypeOf(map)));
  return llvm::is_contained(
      {MapKind::Floor, MapKind::Ceil, MapKind::Round, MapKind::Rem, MapKind::Bitcast},
      map.getKind());
}

static bool comparesTwo(Operation *op) {
  auto map = dyn_cast<MapOp>(op);
  return map && isComparison(map.getKind()) && map.getInputs()[0] != map.getInputs()[1];
}

bool isThreshold(Operation *op) {
  auto isZero = [](Value x) { return floatSplatOf(Access(x).tensor) == 0; };
  return comparesTwo(op) && llvm::none_of(op->getOperands(), isZero);
}

/// Whether a boolean is only a condition, if through a few steps of logic, and never one between
/// two numbers.
static bool onlyChooses(Value truth, int steps = 3) {
  return llvm::all_of(truth.getUses(), [&](OpOperand &use) {
    Operation *user = use.getOwner();
    auto map = dyn_cast<MapOp>(user);
    if (map && map.getKind() == MapKind::Select && use.getOperandNumber() == 0)
      return llvm::any_of(map.getInputs().drop_front(),
                          [](Value x) { return !x.getDefiningOp<SplatOp>(); });
    return steps > 0 && isa<MapOp, ViewOp>(user) &&
           elementTypeOf(user->getResult(0)).isInteger(1) &&
           onlyChooses(user->getResult(0), steps - 1);
  });
}

static bool isStepFunction(Operation *op) {
  return isRounding(op) || (comparesTwo(op) && !onlyChooses(op->getResult(0)));
}

static ValueSet findSourcesOf(Operation *root, function_ref<bool(Operation *)> isWanted) {
  ValueSet sources;
  root->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (isa<MatMulOp, ConvOp, SoftmaxOp, NormalizeOp, AttentionOp>(op))
      return;
    auto isSource = [&](Value result) { return sources.contains(result); };
    if (isWanted(op) || llvm::any_of(op->getResults(), isSource))
      sources.insert_range(op->getOperands());
  });
  return sources;
}

ValueSet findRoundedValues(Operation *root) { return findSourcesOf(root, isStepFunction); }

ValueSet findExactValues(Operation *root) {
  return findSourcesOf(root, [](Operation *op) {
    bool leavesBody = isa<func::ReturnOp>(op) && cast<func::FuncOp>(op->getParentOp()).isPrivate();
    return isStepFunction(op) || isThreshold(op) || isa<IfOp, LoopOp>(op) || leavesBody;
  });
}

} // namespace corbel::simplify
