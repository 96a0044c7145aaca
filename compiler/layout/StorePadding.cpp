// Moves a convolution's padding into an operation of its own.

#include "compiler/Passes.h"
#include "compiler/layout/Product.h"

using namespace mlir;

namespace corbel {

#define GEN_PASS_DEF_STOREPADDING
#include "compiler/Passes.h.inc"

namespace {

struct StorePadding : impl::StorePaddingBase<StorePadding> {
  void runOnOperation() override {
    for (auto conv : getOperation().getOps<graph::ConvOp>()) {
      if (conv.isDepthwise())
        continue;
      OpBuilder builder(conv);
      conv.getInputMutable().set(paddedInput(builder, conv));
      conv.setLow(Index(conv.getLow().size(), 0));
    }
  }
};

} // namespace
} // namespace corbel
