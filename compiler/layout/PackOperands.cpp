// Lays out the operands of anchors in the order in which their kernels read them.

#include "compiler/Passes.h"
#include "compiler/Target.h"
#include "compiler/constants/Weights.h"
#include "compiler/layout/Product.h"
#include "dialects/graph/Views.h"

using namespace mlir;

namespace corbel {

#define GEN_PASS_DEF_PACKOPERANDS
#include "compiler/Passes.h.inc"

namespace {

using namespace graph;

Value pack(OpBuilder &b, Value tensor) {
  return PackOp::create(b, tensor.getLoc(), tensor.getType(), tensor);
}

/// The distance in memory between neighbours along the last axis, if there is one.
std::optional<Expr> innerStride(Value tensor) {
  auto view = tensor.getDefiningOp<ViewOp>();
  if (!view || rankOf(tensor) == 0 || shapeOf(tensor).back() == 1)
    return 1;
  return linearize(view.getMap(), shapeOf(view.getSource()))
      .strideAlong(identityMap(shapeOf(tensor)).back());
}

/// The right operand, stored as [batch, panels, depth..., width] and viewed as it was.
Value packPanels(OpBuilder &b, const Product &product, int64_t width) {
  Location location = product.op->getLoc();
  Value rhs = product.rhs(b);
  Expr panels = ceilDiv(product.columns, width);
  Shape padded(shapeOf(rhs));
  padded.back() = panels * width;
  rhs = b.createOrFold<PadOp>(location, typeOf(rhs).with(padded), rhs, Index(padded.size(), 0),
                              numberOf(elementTypeOf(rhs), 0));

  Shape packed = padded;
  packed.back() = width;
  packed.insert(packed.begin() + 1, panels);
  Index from = identityMap(packed);
  from.back() += from[1] * width;
  from.erase(from.begin() + 1);
  Value stored = pack(b, view(b, location, rhs, packed, from));

  ShapeRef shape = shapeOf(product.op->getOperand(1));
  Index to = product.positionInRhs(identityMap(shape));
  to.insert(to.begin() + 1, floorDiv(to.back(), width));
  to.back() = mod(to.back(), width);
  return view(b, location, stored, shape, to);
}

/// Whether to copy a right side that is known only at run time into panels. Read in place, a
/// panel's rows lie far apart, and often in the same few sets of the cache.
bool repaysPacking(const Product &product) {
  constexpr int64_t manyRows = 24, firstCacheElements = 8192;
  int64_t elements = estimate(corbel::product(product.depth)) * estimate(product.columns);
  return innerStride(product.op->getOperand(1)) != 1 ||
         (estimate(product.rows) >= manyRows && elements > firstCacheElements);
}

struct PackOperands : impl::PackOperandsBase<PackOperands> {
  using Base::Base;

  void runOnOperation() override {
    std::shared_ptr<const Target> target = createTargetFor(getOperation(), targetName);
    if (!target)
      return signalPassFailure();
    Block &body = getOperation().front();
    Weights weights(body);
    for (Operation &op : body) {
      if (!isAnchor(&op) || weights.contains(op.getResult(0)))
        continue;
      OpBuilder b(&op);
      std::optional<Product> product = Product::match(&op);
      if (!product) {
        Value source = op.getOperand(0);
        if (!isa<ReduceOp, ScanOp, ScatterOp, SortOp, AttentionOp>(op) &&
            !weights.contains(source) && innerStride(source) != 1)
          op.setOperand(0, pack(b, source));
        continue;
      }
      Value lhs = op.getOperand(0), rhs = op.getOperand(1);
      if (!weights.contains(lhs) && !innerStride(lhs))
        op.setOperand(0, pack(b, lhs));
      if (weights.contains(rhs) || (target->style().hasCaches && repaysPacking(*product)))
        op.setOperand(1, packPanels(b, *product, target->schedule(product->workload()).columns));
    }
  }
};

} // namespace
} // namespace corbel
