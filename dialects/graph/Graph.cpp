// The graph dialect's registration, syntax, builders and queries.

#include "dialects/graph/Graph.h"

#include "dialects/symbolic/Syntax.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

int64_t corbel::bytesPerElement(Type type) {
  return llvm::divideCeil(type.getIntOrFloatBitWidth(), 8);
}

namespace corbel::graph {
namespace {

void printExpr(AsmPrinter &printer, Expr value) { value.print(printer.getStream()); }

/// Gives the parsed indices of `list` their extents.
ParseResult bindIndices(AsmParser &parser, SmallVectorImpl<Expr> &list, TensorType result) {
  bool inRange = true;
  for (Expr e : list)
    e.forEachVariable([&](const Atom &atom) {
      inRange &= atom.kind != Atom::Kind::Index || atom.number < result.getRank();
    });
  if (!inRange)
    return parser.emitError(parser.getNameLoc(), "uses an index that its result does not have");
  for (Expr &e : list)
    e = e.at(identityMap(result.getShape()));
  return success();
}

/// `<expression> : result`
ParseResult parseShaped(OpAsmParser &parser, ExprAttr &value, Type &result) {
  Index list(1);
  TensorType type;
  if (parser.parseLess() || parseExpr(parser, list[0]) || parser.parseGreater() ||
      parser.parseColon() || parser.parseCustomTypeWithFallback(type) ||
      bindIndices(parser, list, type))
    return failure();
  value = ExprAttr::get(parser.getContext(), list[0]);
  result = type;
  return success();
}

void printShaped(OpAsmPrinter &printer, Operation *, ExprAttr value, TensorType result) {
  printer << '<';
  printExpr(printer, value.getValue());
  printer << "> : ";
  printer.printStrippedAttrOrType(result);
}

/// `[map] : from -> to`, where the map has the indices of `domain`, which is one of the two.
ParseResult parseMap(OpAsmParser &parser, ExprListAttr &map, Type &from, Type &to,
                     const Type &domain) {
  Index list;
  TensorType first, second;
  if (parseExprList(parser, list) || parser.parseColon() ||
      parser.parseCustomTypeWithFallback(first) || parser.parseArrow() ||
      parser.parseCustomTypeWithFallback(second))
    return failure();
  from = first;
  to = second;
  if (bindIndices(parser, list, cast<TensorType>(domain)))
    return failure();
  map = ExprListAttr::get(parser.getContext(), list);
  return success();
}

ParseResult parseMapped(OpAsmParser &parser, ExprListAttr &map, Type &source, Type &result) {
  return parseMap(parser, map, source, result, result);
}

ParseResult parseScattered(OpAsmParser &parser, ExprListAttr &map, Type &updates, Type &result) {
  return parseMap(parser, map, updates, result, updates);
}

void printMapped(OpAsmPrinter &printer, Operation *, ExprListAttr map, TensorType source,
                 TensorType result) {
  printExprList(printer, map.getValue());
  printer << " : ";
  printer.printStrippedAttrOrType(source);
  printer << " -> ";
  printer.printStrippedAttrOrType(result);
}

constexpr auto printScattered = printMapped;

} // namespace
} // namespace corbel::graph

#include "dialects/graph/GraphDialect.cpp.inc"
#include "dialects/graph/GraphEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "dialects/graph/GraphAttributes.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/graph/GraphTypes.cpp.inc"
#define GET_OP_CLASSES
#include "dialects/graph/GraphOps.cpp.inc"

namespace corbel::graph {

void GraphDialect::initialize() {
  addAttributes<ExprAttr, ExprListAttr>();
  addTypes<TensorType>();
  addOperations<
#define GET_OP_LIST
#include "dialects/graph/GraphOps.cpp.inc"
      >();
}

Expr TensorType::getNumBytes() const {
  int64_t bits = storedBits(getElementType());
  return bits < 8 ? ceilDiv(getNumElements() * bits, 8) : getNumElements() * (bits / 8);
}

std::optional<SmallVector<int64_t>> TensorType::getStaticShape() const {
  if (!llvm::all_of(getShape(), [](Expr size) { return size.isConstant(); }))
    return std::nullopt;
  return llvm::map_to_vector<6>(getShape(), [](Expr size) { return size.offset(); });
}

ParseResult MapOp::parse(OpAsmParser &parser, OperationState &state) {
  StringRef name;
  SmallVector<OpAsmParser::UnresolvedOperand> inputs;
  TensorType type;
  if (parser.parseKeyword(&name) || parser.parseOperandList(inputs) ||
      parser.parseOptionalAttrDict(state.attributes) || parser.parseColon() ||
      parser.parseCustomTypeWithFallback(type))
    return failure();
  std::optional<MapKind> kind = symbolizeMapKind(name);
  if (!kind)
    return parser.emitError(parser.getNameLoc(), "has no function named ") << name;
  // Where floats are mixed, the last operand's element type follows.
  SmallVector<Type> types(inputs.size(), type);
  if (!types.empty() && succeeded(parser.parseOptionalComma())) {
    Type last;
    if (parser.parseType(last))
      return failure();
    types.back() = type.with(last);
  }
  Type element = type.getElementType();
  if (succeeded(parser.parseOptionalArrow()) && parser.parseType(element))
    return failure();

  if (kind == MapKind::Select && !types.empty())
    types.front() = type.with(parser.getBuilder().getI1Type());
  state.getOrAddProperties<Properties>().kind = MapKindAttr::get(parser.getContext(), *kind);
  state.addTypes(type.with(element));
  return parser.resolveOperands(inputs, types, parser.getNameLoc(), state.operands);
}

void MapOp::print(OpAsmPrinter &printer) {
  printer << ' ' << stringifyMapKind(getKind()) << ' ' << getInputs();
  printer.printOptionalAttrDict((*this)->getAttrs(), {getKindAttrName()});
  printer << " : ";
  TensorType type = typeOf(getInputs()[getKind() == MapKind::Select ? 1 : 0]);
  printer.printStrippedAttrOrType(type);
  if (Value last = getInputs().back(); last.getType() != type)
    printer << ", " << elementTypeOf(last);
  if (type != getType())
    printer << " -> " << getType().getElementType();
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
  bool isUnsigned = type.isUnsignedInteger() || width == 1;
  return IntegerAttr::get(type, lowest ? APSInt::getMinValue(width, isUnsigned)
                                       : APSInt::getMaxValue(width, isUnsigned));
}

TypedAttr numberOf(Type type, double value) {
  if (auto real = dyn_cast<FloatType>(type))
    return FloatAttr::get(type, roundTo(real, value));
  return IntegerAttr::get(type,
                          APInt(64, int64_t(value), true).trunc(type.getIntOrFloatBitWidth()));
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
