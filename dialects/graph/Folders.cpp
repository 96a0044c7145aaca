// Rewrites that are always right and need no choice: an operation that does nothing goes away, and
// a chain of views becomes one.

#include "dialects/graph/Graph.h"
#include "dialects/graph/Views.h"

using namespace mlir;

namespace corbel::graph {

OpFoldResult MapOp::fold(FoldAdaptor) {
  Value last = getInputs().back();
  if ((getKind() == MapKind::Cast || getKind() == MapKind::Bitcast) && last.getType() == getType())
    return last;
  if (getKind() == MapKind::Select && getInputs()[1] == last && last.getType() == getType())
    return last;
  return {};
}

OpFoldResult ViewOp::fold(FoldAdaptor) {
  if (getSource().getType() == getType() && getMap() == IndexRef(identityMap(getType().getShape())))
    return getSource();
  return {};
}

LogicalResult ViewOp::canonicalize(ViewOp op, PatternRewriter &rewriter) {
  if (!isa_and_nonnull<ViewOp, SplatOp, IotaOp>(op.getSource().getDefiningOp()))
    return failure();
  if (!composesWith(op.getSource(), op.getMap()))
    return failure();
  rewriter.replaceOp(
      op, view(rewriter, op.getLoc(), op.getSource(), op.getType().getShape(), op.getMap()));
  return success();
}

OpFoldResult PadOp::fold(FoldAdaptor) {
  if (getSource().getType() == getType() && llvm::all_of(getLow(), [](Expr e) { return e == 0; }))
    return getSource();
  return {};
}

OpFoldResult ConcatOp::fold(FoldAdaptor) {
  for (Value input : getInputs())
    if (input.getType() == getType())
      return input;
  return {};
}

OpFoldResult ReduceOp::fold(FoldAdaptor) {
  return getSource().getType() == getType() ? getSource() : Value();
}

} // namespace corbel::graph
