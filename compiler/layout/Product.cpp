// Matrix products and convolutions, seen as one thing.

#include "compiler/layout/Product.h"

#include "dialects/graph/Precision.h"
#include "dialects/graph/Views.h"

using namespace mlir;

namespace corbel {

using namespace graph;

std::optional<Expr> innerStride(Value tensor) {
  auto view = tensor.getDefiningOp<ViewOp>();
  if (!view || rankOf(tensor) == 0 || shapeOf(tensor).back() == 1)
    return 1;
  return linearize(view.getMap(), shapeOf(view.getSource()))
      .strideAlong(identityMap(shapeOf(tensor)).back());
}

Type formatOf(Operation *anchor, Value operand) {
  Type element = elementTypeOf(operand);
  bool rounds = element.isF32() && !anchor->hasAttr(exactAttribute) &&
                anchor->getParentOfType<ModuleOp>()->hasAttr(tf32Attribute);
  return rounds ? FloatTF32Type::get(anchor->getContext()) : element;
}

Value paddedInput(OpBuilder &builder, ConvOp conv) {
  TensorType input = conv.getInput().getType();
  Shape shape(input.getShape());
  Index low(shape.size(), 0);
  bool readsPadding = false;
  for (auto [axis, before] : llvm::enumerate(conv.getLow())) {
    Expr last = (shapeOf(conv)[axis + 1] - 1) * conv.getStrides()[axis] +
                (shapeOf(conv.getFilter())[axis] - 1) * conv.getDilations()[axis];
    readsPadding |= before != 0 || isLess(last, shape[axis + 1]) != Answer::Yes;
    low[axis + 1] = before;
    shape[axis + 1] = max(last + 1, 0);
  }
  if (!readsPadding)
    return conv.getInput();
  return PadOp::create(builder, conv.getLoc(), input.with(shape), conv.getInput(), low,
                       numberOf(input.getElementType(), 0));
}

std::optional<Product> Product::match(Operation *op) {
  if (auto matmul = dyn_cast<MatMulOp>(op)) {
    ShapeRef result = shapeOf(matmul).drop_back();
    // With one right side for the whole batch, the batch is just more rows.
    size_t batchRank = rankOf(matmul.getRhs()) - 2;
    ShapeRef batch = result.take_front(batchRank), rows = result.drop_front(batchRank);
    return Product{op,
                   product(batch),
                   product(rows),
                   shapeOf(matmul).back(),
                   {shapeOf(matmul.getLhs()).back()},
                   batch,
                   rows};
  }
  auto conv = dyn_cast<ConvOp>(op);
  if (!conv || conv.isDepthwise())
    return std::nullopt;
  auto groups = int64_t(conv.getGroups());
  ShapeRef pixels = shapeOf(conv).drop_back(), filter = shapeOf(conv.getFilter());
  return Product{
      op, groups, product(pixels), floorDiv(filter.back(), groups), Shape(filter.drop_back()),
      {}, pixels};
}

Workload Product::workload() const {
  return {.kind = Workload::Kind::Product,
          .element = computedType(elementTypeOf(op->getResult(0))),
          .batch = batch,
          .rows = rows,
          .columns = columns,
          .depth = product(depth),
          .lhs = formatOf(op, op->getOperand(0)),
          .rhs = formatOf(op, op->getOperand(1)),
          .depthRun = depth.back()};
}

Workload workloadOf(RecurOp op) {
  auto grow = [](Expr &size, Expr other) {
    size = estimate(other) > estimate(size) ? other : size;
  };
  Workload work{Workload::Kind::Recurrence, computedType(elementTypeOf(op))};
  for (Value variable : op.getVariables()) {
    work.batch = shapeOf(variable)[1];
    grow(work.rows, shapeOf(variable)[2]);
    grow(work.columns, shapeOf(variable)[3]);
  }
  for (auto matmul : op.getBody().getOps<MatMulOp>())
    grow(work.depth, shapeOf(matmul.getLhs()).back());
  return work;
}

Value Product::lhs(OpBuilder &builder) const {
  Shape shape{batch, rows};
  llvm::append_range(shape, depth);
  auto conv = dyn_cast<ConvOp>(op);
  if (!conv)
    return reshape(builder, op->getLoc(), op->getOperand(0), shape);

  Index index = identityMap(shape), map = delinearize(index[1], rowShape);
  for (auto [axis, stride] : llvm::enumerate(conv.getStrides()))
    map[axis + 1] = map[axis + 1] * stride + index[axis + 2] * conv.getDilations()[axis];
  map.push_back(index.front() * depth.back() + index.back());
  return view(builder, op->getLoc(), paddedInput(builder, conv), shape, map);
}

Value Product::asRhs(OpBuilder &builder, Value tensor) const {
  Shape shape{batch};
  llvm::append_range(shape, depth);
  shape.push_back(columns);
  if (isa<MatMulOp>(op))
    return reshape(builder, op->getLoc(), tensor, shape);

  Index index = identityMap(shape), map(llvm::drop_begin(index));
  map.back() += index.front() * columns;
  return view(builder, op->getLoc(), tensor, shape, map);
}

GatherOp Product::chosenMatrices() const {
  auto gather = op->getOperand(1).getDefiningOp<GatherOp>();
  if (!isa<MatMulOp>(op) || !gather || !gather->hasOneUse() ||
      !isa<FloatType>(elementTypeOf(gather)) || rankOf(gather) != 3 ||
      gather.getAxes() != ArrayRef<int64_t>(0) || rankOf(gather.getSource()) != 3)
    return {};
  Index index = identityMap(shapeOf(gather));
  auto choices = gather.getIndices().front().getDefiningOp<ViewOp>();
  auto variesInMatrix = [&](Expr e) { return e.dependsOn(index[1]) || e.dependsOn(index[2]); };
  bool isWhole = choices && llvm::none_of(choices.getMap(), variesInMatrix) &&
                 gather.getMap() == IndexRef(index).drop_front();
  return isWhole ? gather : GatherOp();
}

Index Product::positionInRhs(IndexRef index) const {
  Index position(index.take_back(depth.size() + 1));
  if (isa<MatMulOp>(op)) {
    position.insert(position.begin(), linearize(index.drop_back(2), batchShape));
    return position;
  }
  position.insert(position.begin(), floorDiv(index.back(), columns));
  position.back() = mod(index.back(), columns);
  return position;
}

Index Product::positionInResult(IndexRef index) const {
  Expr row = linearize(index.drop_front(batchShape.size()).drop_back(), rowShape);
  if (isa<ConvOp>(op))
    return {floorDiv(index.back(), columns), row, mod(index.back(), columns)};
  return {linearize(index.take_front(batchShape.size()), batchShape), row, index.back()};
}

Index Product::resultIndex(Expr batchIndex, Expr row, Expr column) const {
  Index index = delinearize(batchIndex, batchShape);
  llvm::append_range(index, delinearize(row, rowShape));
  index.push_back(isa<ConvOp>(op) ? batchIndex * columns + column : column);
  return index;
}

} // namespace corbel
