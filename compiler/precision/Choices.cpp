// Carries the wish for 16 bits backwards from the products, and the need for 32 from what needs
// them.

#include "compiler/precision/Choices.h"

#include "compiler/simplify/Analysis.h"
#include "dialects/graph/Precision.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace corbel::graph;

namespace corbel {
namespace {

using simplify::Access;

/// A smaller table stays in the cache anyway, and may hold coordinates as well as weights.
constexpr int64_t maxWideTableElements = 4096;

/// Whether a small error in an operand can make a large one in the result.
bool magnifiesErrors(Operation *op) {
  auto map = dyn_cast<MapOp>(op);
  return simplify::isRounding(op) || simplify::isThreshold(op) ||
         (map && llvm::is_contained({MapKind::Sin, MapKind::Cos, MapKind::Log, MapKind::Sqrt},
                                    map.getKind()));
}

bool onlyMoves(Operation *op) { return isa<ViewOp, PackOp, PadOp, ConcatOp, GatherOp>(op); }

/// Sums can overflow where their terms do not.
bool accumulates(Operation *op) {
  return TypeSwitch<Operation *, bool>(op)
      .Case<ReduceOp, WindowOp>([](auto combining) {
        return combining.getCombiner() == Combiner::Sum ||
               combining.getCombiner() == Combiner::Product;
      })
      .Case([](ScatterOp scatter) { return scatter.getCombiner().has_value(); })
      .Default(llvm::IsaPred<ScanOp, RecurOp>);
}

/// The operands that may have 16 bits if the result is on its way to a product. Scores may hide a
/// mask, and a divisor an epsilon.
ValueRange benignOperandsOf(Operation *op) {
  if (auto map = dyn_cast<MapOp>(op); map && map.getKind() == MapKind::Div)
    return op->getOperands().take_front();
  bool isBenign = isa<MapOp, ReduceOp, WindowOp, NormalizeOp>(op) || onlyMoves(op) ||
                  (isa<ScatterOp>(op) && !accumulates(op));
  return isBenign ? op->getOperands() : ValueRange();
}

} // namespace

MutableArrayRef<OpOperand> factorsOf(Operation *op) {
  return op->getOpOperands().take_front(isa<AttentionOp>(op)        ? 3
                                        : isa<MatMulOp, ConvOp>(op) ? 2
                                                                    : 0);
}

Choices::Choices(Block &block, Estimates &estimates) : estimates(estimates) {
  findLearned(block);
  findResiduals(block);
  for (Operation &op : llvm::reverse(block))
    if (op.getNumResults() == 1 && !isStep(&op) && !estimates.isConstant(op.getResult(0)))
      choose(&op);
}

bool Choices::readsTable(Operation *op) const {
  auto gather = dyn_cast<GatherOp>(op);
  return gather && estimates.isConstant(gather.getSource()) &&
         typeOf(gather.getSource()).getNumElements().offset() > maxWideTableElements;
}

void Choices::findLearned(Block &block) {
  for (Operation &op : block) {
    if (op.getNumResults() != 1 || estimates.isConstant(op.getResult(0)))
      continue;
    auto isLearned = [&](Value x) { return learned.contains(x); };
    if (!factorsOf(&op).empty() || readsTable(&op) || llvm::any_of(op.getOperands(), isLearned))
      learned.insert(op.getResult(0));
  }
}

/// Where a norm stands in each branch and not after it, nothing ever scales the sum of the
/// branches.
void Choices::findResiduals(Block &block) {
  simplify::ValueSet normalized;
  for (auto norm : block.getOps<NormalizeOp>())
    normalized.insert(Access(norm.getSource()).tensor);
  for (auto sum : block.getOps<MapOp>())
    for (Value operand : sum.getInputs()) {
      Value term = Access(operand).tensor;
      if (sum.getKind() == MapKind::Add && (normalized.contains(term) || residuals.contains(term)))
        residuals.insert_range(std::array<Value, 2>{term, sum});
    }
}

bool Choices::mayNarrowFactors(Operation *op) {
  auto fits = [&](OpOperand &x) {
    return elementTypeOf(x.get()).isF32() && estimates.of(x.get()).fitsHalves();
  };
  auto isLearned = [&](OpOperand &x) { return learned.contains(x.get()); };
  // A first product is all that stands between an input and a phase, a position or a spectrum.
  bool isExact = op->hasAttr(exactAttribute) ||
                 (sensitive.contains(op->getResult(0)) && llvm::none_of(factorsOf(op), isLearned));
  return !isExact && llvm::all_of(factorsOf(op), fits);
}

void Choices::choose(Operation *op) {
  Value result = op->getResult(0);
  bool isSingle = elementTypeOf(result).isF32(), isSensitive = sensitive.contains(result);
  bool isProduct = !factorsOf(op).empty();
  if (isProduct ? mayNarrowFactors(op)
                : isSingle && readsTable(op) && !isSensitive && estimates.of(result).fitsHalves())
    narrowed.insert(op);

  // What a product reads is rounded anyway, and to keep all its digits too would take a kernel.
  bool isWanted = isSingle && (isFactor(result) ||
                               (wanted.contains(result) && !isSensitive &&
                                !residuals.contains(result) && estimates.of(result).fitsHalves()));
  if (isWanted && learned.contains(result) && (isFactor(result) || !accumulates(op)) &&
      llvm::none_of(result.getUsers(),
                    [](Operation *user) { return isStep(user) || isa<func::ReturnOp>(user); }))
    narrow.insert(result);

  if (isProduct && narrowed.contains(op)) {
    for (OpOperand &factor : factorsOf(op))
      factors.insert(factor.get());
    return;
  }
  if (isFactor(result) && onlyMoves(op))
    factors.insert_range(op->getOperands());
  if (isWanted)
    wanted.insert_range(benignOperandsOf(op));
  if (magnifiesErrors(op) || (isSensitive && !isa<NormalizeOp, SoftmaxOp>(op)))
    for (Value operand : op->getOperands())
      if (isa<FloatType>(elementTypeOf(operand)) && !isMinifloat(elementTypeOf(operand)))
        sensitive.insert(operand);
}

} // namespace corbel
