// Decides whether a product is taken in integers, and in which.

#include "compiler/tiling/BlockProduct.h"

#include "dialects/graph/Precision.h"

using namespace mlir;

namespace corbel {

using namespace graph;

std::optional<BlockProduct> BlockProduct::match(Operation *op, const Target &target) {
  if (!isa_and_nonnull<MatMulOp>(op) || !op->hasAttr(blockwiseAttribute) ||
      !target.style().hasCaches)
    return std::nullopt;
  Product product = *Product::match(op);
  std::optional<LinearCodes> weights = LinearCodes::match(op->getOperand(1));
  Expr depth = product.depth.back(), lane = Expr::lane(0, blockSize);
  if (!weights || mod(depth, blockSize) != 0)
    return std::nullopt;
  Index inBlock{Expr::lane(1, depth.offset() / blockSize) * blockSize + lane, 0};
  Type codes = weights->codeType();
  if (!(codes.isUnsignedInteger(4) || codes.isUnsignedInteger(8)) ||
      weights->scaleVariesAlong(lane, inBlock) || weights->zeroVariesAlong(lane, inBlock))
    return std::nullopt;

  Builder b(op);
  Workload work = product.workload();
  work.kind = Workload::Kind::BlockProduct;
  work.element = b.getI32Type();
  work.depthRun = blockSize;
  for (auto formats : {std::pair<Type, Type>{b.getI8Type(), codes},
                       {b.getI8Type(), b.getI8Type()},
                       {b.getI16Type(), b.getI16Type()}}) {
    std::tie(work.lhs, work.rhs) = formats;
    if (target.schedule(work).multipliesStored)
      return BlockProduct{product, *weights, work};
  }
  return std::nullopt;
}

} // namespace corbel
