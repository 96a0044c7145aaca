// The graph dialect's registration and syntax.

#include "dialects/symbolic/Syntax.h"
#include "dialects/graph/Graph.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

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

} // namespace corbel::graph
