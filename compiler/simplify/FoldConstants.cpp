// Evaluates small constant operations. Large ones stay in the graph until they are packaged.

#include "compiler/constants/BitStream.h"
#include "compiler/constants/Evaluate.h"
#include "compiler/simplify/Patterns.h"

using namespace mlir;
using namespace corbel::graph;

namespace corbel::simplify {
namespace {

/// Enough for a value per channel of common models, and too little for their weights.
constexpr int64_t maxFoldedElements = 4096;
/// Enough for a table of positions. Looking for a formula in most data stops at its first elements.
constexpr int64_t maxInspectedElements = int64_t(1) << 18;

bool isSource(Value tensor) {
  if (auto view = tensor.getDefiningOp<ViewOp>())
    tensor = view.getSource();
  return isa_and_nonnull<ConstantOp, SplatOp, IotaOp>(tensor.getDefiningOp());
}

/// A view that repeats its source is the better form of its result.
bool repeatsSource(Operation *op) {
  auto view = dyn_cast<ViewOp>(op);
  return view && typeOf(view).getNumElements().offset() >
                     typeOf(view.getSource()).getNumElements().offset();
}

struct FoldSmallOperation : RewritePattern {
  FoldSmallOperation(MLIRContext *context, PatternBenefit benefit)
      : RewritePattern(MatchAnyOpTypeTag(), benefit, context) {}

  LogicalResult matchAndRewrite(Operation *op, PatternRewriter &rewriter) const override {
    // A recurrence's body is inside a kernel, which cannot hold constants.
    if (op->getNumOperands() == 0 || isa<PackOp>(op) || isa<RecurOp>(op->getParentOp()) ||
        !llvm::all_of(op->getOperands(), isSource) || !isEvaluable(op) || repeatsSource(op))
      return failure();
    std::optional<HostTensor> value = evaluate(op->getResult(0), maxFoldedElements);
    if (!value)
      return failure();
    rewriter.replaceOp(op, createConstant(rewriter, op->getLoc(), std::move(*value)));
    return success();
  }
};

/// The one number that a tensor holds, bit for bit, or null.
TypedAttr uniformValueOf(const HostTensor &tensor) {
  Type element = tensor.type.getElementType();
  int64_t bytes = bytesPerElement(element);
  auto isLikeFirst = [&](int64_t i) {
    return constants::codeAt(tensor.bytes, storedBits(element), i) ==
           constants::codeAt(tensor.bytes, storedBits(element), 0);
  };
  if (isPacked(element) ? !llvm::all_of(llvm::seq(tensor.size()), isLikeFirst)
                        : tensor.bytes.drop_front(bytes) != tensor.bytes.drop_back(bytes))
    return {};
  return tensor.attributeAt(0);
}

/// The linear function of the indices that gives a tensor's elements, as for stored position ids.
std::optional<Expr> linearFormulaOf(const HostTensor &tensor) {
  auto isSmall = [&](int64_t offset) { return llvm::isInt<32>(tensor.integerAt(offset)); };
  if (!tensor.type.getElementType().isSignlessInteger(64) ||
      !llvm::all_of(llvm::seq(tensor.size()), isSmall))
    return std::nullopt;
  return asProgression(tensor.type.getShape(),
                       [&](int64_t offset) { return tensor.integerAt(offset); });
}

LogicalResult recoverFormula(ConstantOp op, PatternRewriter &rewriter) {
  std::optional<HostTensor> value = evaluate(op, maxInspectedElements);
  if (!value || value->size() == 0)
    return failure();
  if (TypedAttr number = uniformValueOf(*value))
    rewriter.replaceOpWithNewOp<SplatOp>(op, op.getType(), number);
  else if (std::optional<Expr> formula = linearFormulaOf(*value))
    rewriter.replaceOpWithNewOp<IotaOp>(op, op.getType(), *formula);
  else
    return failure();
  return success();
}

} // namespace

void addConstantPatterns(RewritePatternSet &patterns, PatternBenefit benefit) {
  patterns.add<FoldSmallOperation>(patterns.getContext(), benefit);
  patterns.add(recoverFormula, benefit);
}

} // namespace corbel::simplify
