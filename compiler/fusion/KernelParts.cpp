// The parts of a fused function.

#include "compiler/fusion/KernelParts.h"

#include "compiler/simplify/Access.h"

using namespace mlir;

namespace corbel {

using namespace graph;

std::optional<Slide> slideOf(Operation *stencil, int64_t axis) {
  auto slide = [&](int64_t stride, Expr taps, int64_t dilation, Expr low) -> std::optional<Slide> {
    Expr from = shapeOf(stencil->getOperand(0))[axis], to = shapeOf(stencil->getResult(0))[axis];
    if (!from.isConstant() || !to.isConstant() || !taps.isConstant() || !low.isConstant())
      return std::nullopt;
    return Slide{from.offset(), to.offset(), stride, (taps.offset() - 1) * dilation + 1,
                 low.offset()};
  };
  if (auto conv = dyn_cast<ConvOp>(stencil); conv && conv.isDepthwise() && axis > 0)
    return slide(conv.getStrides()[axis - 1], shapeOf(conv.getFilter())[axis - 1],
                 conv.getDilations()[axis - 1], conv.getLow()[axis - 1]);
  if (auto window = dyn_cast<WindowOp>(stencil))
    return slide(window.getStrides()[axis], window.getSizes()[axis], window.getDilations()[axis],
                 window.getLow()[axis]);
  return std::nullopt;
}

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
