// Splits the depth of products whose results are too few to fill the device.

#include "compiler/Passes.h"
#include "compiler/TargetPass.h"
#include "compiler/constants/Weights.h"
#include "compiler/layout/Product.h"
#include "dialects/graph/Maps.h"
#include "dialects/graph/Views.h"

using namespace mlir;

namespace corbel {

#define GEN_PASS_DEF_SPLITPRODUCTS
#include "compiler/Passes.h.inc"

namespace {

using namespace graph;

/// The sum of `splits` products, each over a slice of the depth.
Value split(const Product &product, int64_t splits) {
  OpBuilder b(product.op);
  Location location = product.op->getLoc();
  Expr slice = floorDiv(corbel::product(product.depth), splits);
  Value lhs = reshape(b, location, product.lhs(b), {product.batch, product.rows, splits, slice});
  Value rhs = reshape(b, location, product.rhs(b), {product.batch, splits, slice, product.columns});
  Value parts = MatMulOp::create(b, location, transpose(b, location, lhs, {0, 2, 1, 3}), rhs);
  // The parts of a narrow float must not be rounded before they are summed.
  Type element = elementTypeOf(product.op->getResult(0));
  parts.setType(typeOf(parts).with(isa<FloatType>(element) ? computedType(element) : element));

  // Summed in the shape of the original result, so that its epilogue fuses with the sum.
  Shape shape{splits};
  llvm::append_range(shape, shapeOf(product.op->getResult(0)));
  Index index = identityMap(shape),
        position = product.positionInResult(IndexRef(index).drop_front());
  position.insert(position.begin() + 1, index.front());
  Value sum =
      ReduceOp::create(b, location, Combiner::Sum, view(b, location, parts, shape, position), {0});
  return castTo(b, location, sum, element);
}

struct SplitProducts : TargetPass<impl::SplitProductsBase<SplitProducts>> {
  using TargetPass::TargetPass;

  void runFor(const Target &target) override {
    Block &body = getOperation().front();
    Weights weights(body);
    for (Operation &op : body) {
      std::optional<Product> product = Product::match(&op);
      if (!product || product->chosenMatrices() || weights.contains(op.getResult(0)))
        continue;
      if (int64_t splits = target.schedule(product->workload()).depthSplits; splits > 1)
        op.getResult(0).replaceAllUsesWith(split(*product, splits));
    }
  }
};

} // namespace
} // namespace corbel
