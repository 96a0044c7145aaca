// Has the parts of a concatenation written where they belong.

#include "compiler/Passes.h"
#include "compiler/Schedule.h"
#include "compiler/constants/Weights.h"

using namespace mlir;

namespace corbel {

#define GEN_PASS_DEF_PLACEPARTS
#include "compiler/Passes.h.inc"

namespace {

using namespace graph;

/// Each part takes a launch, and a kernel of its own where equal parts could have shared one.
constexpr size_t maxParts = 8;
/// A smaller result is copied in the first cache.
constexpr int64_t minElements = 8192;
/// How far to look for the anchor whose epilogue a part is.
constexpr int maxEpilogue = 12;

/// Whether nothing but this use needs what a product or a stencil has computed.
bool isEpilogue(OpOperand &use, int steps = maxEpilogue) {
  Operation *op = use.get().getDefiningOp();
  if (isa_and_nonnull<MatMulOp, ConvOp, TransformOp, WindowOp>(op))
    return true;
  auto comesFirst = [&](OpOperand &operand) { return isEpilogue(operand, steps - 1); };
  if (steps == 0 || !isa_and_nonnull<MapOp>(op))
    return false;
  // Following one operand keeps the search linear.
  auto *next = llvm::find_if(op->getOpOperands(), [](OpOperand &operand) {
    return !isa_and_nonnull<ViewOp, SplatOp, ConstantOp>(operand.get().getDefiningOp());
  });
  return next != op->getOpOperands().end() && comesFirst(*next);
}

/// Placing saves a copy of each part that is computed just for this. A result that maps read may
/// never be stored at all, and one that is returned would be copied whole.
bool repays(ConcatOp concat) {
  auto storesIt = [](Operation *user) {
    return isAnchor(user) || isa<PadOp>(user) ||
           (isa<ViewOp>(user) && llvm::all_of(user->getUsers(), isAnchor));
  };
  if (concat.getInputs().size() > maxParts || isPacked(elementTypeOf(concat)) ||
      estimate(concat.getType().getNumElements()) < minElements ||
      llvm::none_of(concat->getUsers(), storesIt))
    return false;
  return 2 * llvm::count_if(
                 concat->getOpOperands(),
                 [](OpOperand &part) { return part.get().hasOneUse() && isEpilogue(part); }) >=
         concat->getNumOperands();
}

struct PlaceParts : impl::PlacePartsBase<PlaceParts> {
  void runOnOperation() override {
    Block &body = getOperation().front();
    Weights weights(body);
    for (auto concat : llvm::make_early_inc_range(body.getOps<ConcatOp>())) {
      if (weights.contains(concat) || !repays(concat))
        continue;
      OpBuilder b(concat);
      Value whole;
      Index low(rankOf(concat), 0);
      for (Value part : concat.getInputs()) {
        whole = PlaceOp::create(b, concat.getLoc(), concat.getType(), whole, part, low);
        low[concat.getAxis()] += shapeOf(part)[concat.getAxis()];
      }
      concat.replaceAllUsesWith(whole);
      concat.erase();
    }
  }
};

} // namespace
} // namespace corbel
