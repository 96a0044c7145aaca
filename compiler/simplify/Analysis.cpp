// Finds constant tensors, and tensors that must not be approximated.

#include "compiler/simplify/Analysis.h"

#include "compiler/constants/Evaluate.h"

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

static bool isStepFunction(Operation *op) {
  auto map = dyn_cast<MapOp>(op);
  if (!map)
    return false;
  if (map.getKind() == MapKind::Cast)
    return isa<FloatType>(elementTypeOf(map.getInputs()[0])) &&
           isa<IntegerType>(elementTypeOf(map));
  return llvm::is_contained({MapKind::Floor, MapKind::Ceil, MapKind::Round, MapKind::Rem},
                            map.getKind());
}

ValueSet findExactValues(Operation *root) {
  ValueSet exact;
  root->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (isa<MatMulOp, ConvOp, SoftmaxOp, NormalizeOp, AttentionOp>(op))
      return;
    auto isExact = [&](Value result) { return exact.contains(result); };
    if (isStepFunction(op) || llvm::any_of(op->getResults(), isExact))
      exact.insert_range(op->getOperands());
  });
  return exact;
}

} // namespace corbel::simplify
