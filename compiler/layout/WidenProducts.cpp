// Converts the operands of 16-bit products once, and not every time that they are read.

#include "compiler/Passes.h"
#include "compiler/layout/Product.h"
#include "compiler/simplify/Access.h"

using namespace mlir;

namespace corbel {

#define GEN_PASS_DEF_WIDENPRODUCTS
#include "compiler/Passes.h.inc"

namespace {

using namespace graph;

struct WidenProducts : impl::WidenProductsBase<WidenProducts> {
  void runOnOperation() override {
    for (Operation &op : getOperation().front()) {
      std::optional<Product> product = Product::match(&op);
      // A single row reads each weight once, and is faster with half the bytes. Nor are matrices
      // that data chooses read often.
      if (!product || product->rows == 1 || product->chosenMatrices())
        continue;
      Value result = op.getResult(0);
      Type narrow = elementTypeOf(result), wide = computedType(narrow);
      if (!isa<FloatType>(narrow))
        continue;
      OpBuilder b(&op);
      for (OpOperand &operand : op.getOpOperands())
        operand.set(simplify::castTo(b, op.getLoc(), operand.get(), wide));
      if (wide == narrow)
        continue;
      result.setType(typeOf(result).with(wide));
      b.setInsertionPointAfter(&op);
      Value rounded = simplify::castTo(b, op.getLoc(), result, narrow);
      result.replaceAllUsesExcept(rounded, rounded.getDefiningOp());
    }
  }
};

} // namespace
} // namespace corbel
