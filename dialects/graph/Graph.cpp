// The graph dialect's builders and queries.

#include "dialects/graph/Graph.h"

using namespace mlir;

int64_t corbel::bytesPerElement(Type type) {
  return llvm::divideCeil(type.getIntOrFloatBitWidth(), 8);
}

namespace corbel::graph {

Expr TensorType::getNumBytes() const {
  int64_t bits = storedBits(getElementType());
  return bits < 8 ? ceilDiv(getNumElements() * bits, 8) : getNumElements() * (bits / 8);
}

std::optional<SmallVector<int64_t>> TensorType::getStaticShape() const {
  if (!llvm::all_of(getShape(), [](Expr size) { return size.isConstant(); }))
    return std::nullopt;
  return llvm::map_to_vector<6>(getShape(), [](Expr size) { return size.offset(); });
}

void MapOp::build(OpBuilder &builder, OperationState &state, MapKind kind, ValueRange inputs) {
  TensorType type = typeOf(inputs.back());
  build(builder, state, isComparison(kind) ? type.with(builder.getI1Type()) : type, kind, inputs);
}

void ConcatOp::build(OpBuilder &builder, OperationState &state, ValueRange inputs, int64_t axis) {
  Shape shape(shapeOf(inputs.front()));
  for (Value input : inputs.drop_front())
    shape[axis] += shapeOf(input)[axis];
  build(builder, state, typeOf(inputs.front()).with(shape), inputs, axis);
}

void ReduceOp::build(OpBuilder &builder, OperationState &state, Combiner combiner, Value source,
                     ArrayRef<int64_t> axes) {
  Shape shape = permute(shapeOf(source), otherAxes(axes, rankOf(source)));
  build(builder, state, typeOf(source).with(shape), combiner, source, axes);
}

void MatMulOp::build(OpBuilder &builder, OperationState &state, Value lhs, Value rhs) {
  Shape shape(shapeOf(lhs));
  shape.back() = shapeOf(rhs).back();
  Type element = elementTypeOf(lhs);
  if (element != elementTypeOf(rhs))
    element = isa<FloatType>(element) ? Type(builder.getF32Type()) : builder.getI32Type();
  build(builder, state, TensorType::get(shape, element), lhs, rhs);
}

RankedTensorType attributeTypeOf(TensorType constant) {
  Type element = constant.getElementType(), byte = IntegerType::get(constant.getContext(), 8);
  if (isPacked(element))
    return RankedTensorType::get(constant.getNumBytes().offset(), byte);
  return RankedTensorType::get(*constant.getStaticShape(), element.isInteger(1) ? byte : element);
}

unsigned arityOf(MapKind kind) {
  if (kind == MapKind::Select)
    return 3;
  return kind < MapKind::Add ? 1 : 2;
}

MapKind mapKindOf(Combiner combiner) {
  constexpr std::array kinds = {MapKind::Add, MapKind::Mul, MapKind::Min, MapKind::Max};
  return kinds[size_t(combiner)];
}

TypedAttr identityOf(Combiner combiner, Type type) {
  if (combiner == Combiner::Sum || combiner == Combiner::Product)
    return numberOf(type, combiner == Combiner::Product ? 1 : 0);
  bool lowest = combiner == Combiner::Max;
  if (isa<FloatType>(type))
    return numberOf(type, lowest ? -HUGE_VAL : HUGE_VAL);
  unsigned width = type.getIntOrFloatBitWidth();

  return IntegerAttr::get(type, lowest ? APSInt::getMinValue(width, isUnsigned(type))
                                       : APSInt::getMaxValue(width, isUnsigned(type)));
}

TypedAttr numberOf(Type type, double value) {
  if (auto real = dyn_cast<FloatType>(type))
    return FloatAttr::get(type, roundTo(real, value));
  if (value < -0x1p63 || value >= 0x1p63)
    return identityOf(value < 0 ? Combiner::Max : Combiner::Min, type);
  APInt whole(64, std::isnan(value) ? 0 : int64_t(value), /*isSigned=*/true);
  return IntegerAttr::get(type, whole.trunc(type.getIntOrFloatBitWidth()));
}

bool isAnchor(Operation *op) {
  return isa<ReduceOp, ScanOp, ScatterOp, LeastOp, SortOp, WindowOp, MatMulOp, ConvOp, TransformOp,
             SoftmaxOp, NormalizeOp, AttentionOp, PagedAttentionOp, RecurOp>(op);
}

bool isStep(Operation *op) {
  return isa<RequireOp, BindOp, HostOp, AppendOp, IfOp, LoopOp, AllReduceOp, AllGatherOp>(op);
}

void eraseUnused(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
    if (op.getNumResults() > 0 && op.use_empty() && (!isStep(&op) || isMemoryEffectFree(&op)))
      op.erase();
}

} // namespace corbel::graph
