// Turns products whose results cannot fill a vector into sums along their depth.

#include "compiler/Passes.h"
#include "compiler/TargetPass.h"
#include "compiler/constants/Weights.h"
#include "compiler/layout/Product.h"
#include "dialects/graph/Views.h"

using namespace mlir;

namespace corbel {

#define GEN_PASS_DEF_REDUCETHINPRODUCTS
#include "compiler/Passes.h.inc"

namespace {

using namespace graph;

/// A sum loads two operands for each multiplication, and ends by adding up its lanes. It wins if a
/// product's tile would use no more than one lane in this many.
constexpr int64_t sparseLanes = 4;
/// With more rows, a transposed copy of the right side costs less than reading it for each.
constexpr int64_t fewRows = 2;

bool isAtMost(Expr size, int64_t limit) { return isLessEqual(size, limit) == Answer::Yes; }

/// The right operand as [batch, columns, depth...].
Value columnsOf(OpBuilder &b, const Product &product) {
  Value rhs = product.rhs(b);
  SmallVector<int64_t> order = otherAxes({}, rankOf(rhs));
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return transpose(b, product.op->getLoc(), rhs, order);
}

/// Summed in the shape of the original result, so that its epilogue fuses with the sum.
Value sumOfTerms(OpBuilder &b, const Product &product, Value columns) {
  Location location = product.op->getLoc();
  Shape shape(shapeOf(product.op->getResult(0)));
  auto rank = int64_t(shape.size());
  llvm::append_range(shape, product.depth);
  Index index = identityMap(shape);
  Index position = product.positionInResult(IndexRef(index).take_front(rank));
  auto spread = [&](Value operand, Expr line) {
    Index map{position[0], line};
    llvm::append_range(map, llvm::drop_begin(index, rank));
    return view(b, location, operand, shape, map);
  };
  Value x = spread(product.lhs(b), position[1]), y = spread(columns, position[2]);
  return ReduceOp::create(b, location, Combiner::Sum,
                          MapOp::create(b, location, MapKind::Mul, {x, y}),
                          llvm::to_vector(llvm::seq(rank, int64_t(shape.size()))));
}

struct ReduceThinProducts : TargetPass<impl::ReduceThinProductsBase<ReduceThinProducts>> {
  using TargetPass::TargetPass;

  void runFor(const Target &target) override {
    Block &body = getOperation().front();
    Weights weights(body);
    for (Operation &op : body) {
      std::optional<Product> product = Product::match(&op);
      if (!product || product->chosenMatrices() || weights.contains(op.getResult(0)))
        continue;
      // The terms of a narrow float would be rounded before they are summed.
      Type element = elementTypeOf(op.getOperand(0));
      int64_t lanes = target.style().edgeBytes / bytesPerElement(element);
      if (!(element.isF32() || element.isF64()) || estimate(product->depth.back()) < lanes ||
          innerStride(op.getOperand(0)) != 1)
        continue;
      OpBuilder b(&op);
      Value columns = columnsOf(b, *product);
      bool isInPlace = !weights.contains(op.getOperand(1)) && innerStride(columns) == 1;
      if (!isAtMost(sparseLanes * product->columns, lanes) &&
          !(isInPlace && isAtMost(product->rows, fewRows)))
        continue;
      if (!isInPlace)
        columns = PackOp::create(b, op.getLoc(), columns.getType(), columns);
      op.getResult(0).replaceAllUsesWith(sumOfTerms(b, *product, columns));
    }
    eraseUnused(body);
  }
};

} // namespace
} // namespace corbel
