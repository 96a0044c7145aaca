// Computes weights that differ from device to device.

#include "compiler/package/SplitWeights.h"

using namespace mlir;

namespace corbel {

using namespace graph;

static Index mapOf(Value part, int64_t device) {
  Index map = identityMap(shapeOf(part));
  map.insert(map.begin(), device);
  return map;
}

SplitWeights::SplitWeights(plan::EntryOp entry) {
  entry.walk([&](Operation *op) {
    if (llvm::any_of(op->getOperands(), [&](Value operand) { return split.contains(operand); }))
      split.insert_range(op->getResults());
    auto part = dyn_cast<PartOp>(op);
    if (!part)
      return;
    OpBuilder b(part);
    parts.push_back(
        ViewOp::create(b, part.getLoc(), part.getType(), part.getSource(), mapOf(part, 0)));
    split.insert(parts.back());
    part.replaceAllUsesWith(parts.back().getResult());
    part.erase();
  });
}

void SplitWeights::choose(int64_t device) {
  for (ViewOp part : parts)
    part.setMapAttr(ExprListAttr::get(part.getContext(), mapOf(part, device)));
}

} // namespace corbel
