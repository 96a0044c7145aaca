// The parts of a fused function.

#include "compiler/fusion/KernelParts.h"

#include "compiler/simplify/Access.h"

using namespace mlir;

namespace corbel {

using namespace graph;

KernelParts::KernelParts(func::FuncOp fused) : core(fused.front().getTerminator()->getOperand(0)) {
  for (Operation &op : fused.front())
    if (isAnchor(&op))
      anchor = &op;
  if (auto pack = core.getDefiningOp<PackOp>())
    core = pack.getSource();
  ShapeRef shape = shapeOf(core);
  Index stored = identityMap(shape);
  if (auto place = core.getDefiningOp<PlaceOp>()) {
    core = place.getSource();
    stored = identityMap(shapeOf(core));
    for (auto [position, low] : llvm::zip(stored, place.getLow()))
      position += low;
  } else if (auto view = core.getDefiningOp<ViewOp>(); view && anchor) {
    core = view.getSource();
    // Fusion lets an anchor in behind a view only if it can be inverted.
    stored = invertMap(view.getMap(), shapeOf(core), shape).value_or(Index());
  }
  outputOffset = linearize(stored, shape);
}

bool KernelParts::decodesWeights() const {
  return isa_and_nonnull<MatMulOp>(anchor) &&
         simplify::Access(anchor->getOperand(1)).tensor.getDefiningOp<MapOp>();
}

} // namespace corbel
