// The tile dialect's registration, syntax and verifiers.

#include "dialects/tile/Tile.h"

#include "dialects/symbolic/Syntax.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace corbel::tile {
namespace {

using graph::ExprAttr;
using graph::ExprListAttr;
using Operands = SmallVectorImpl<OpAsmParser::UnresolvedOperand>;

/// Reads an expression in which SSA values stand for indices. A tile of indices has its type.
ParseResult parseBound(OpAsmParser &parser, Operands &operands, SmallVectorImpl<Type> &types,
                       Expr &result) {
  return parseExpr(parser, result, [&](Expr &variable) -> OptionalParseResult {
    OpAsmParser::UnresolvedOperand operand;
    OptionalParseResult parsed = parser.parseOptionalOperand(operand);
    if (!parsed.has_value() || failed(*parsed))
      return parsed;
    Type type = parser.getBuilder().getIndexType();
    if (succeeded(parser.parseOptionalColon()) && parser.parseType(type))
      return failure();
    auto *known = llvm::find_if(operands, [&](const auto &other) {
      return other.name == operand.name && other.number == operand.number;
    });
    variable = Expr::index(known - operands.begin());
    if (known == operands.end()) {
      operands.push_back(operand);
      types.push_back(type);
    }
    return success();
  });
}

void printBound(OpAsmPrinter &printer, ValueRange operands, IndexRef list) {
  printer << '[';
  llvm::interleaveComma(list, printer, [&](Expr e) {
    e.print(printer.getStream(), [&](unsigned number) {
      printer << operands[number];
      if (!operands[number].getType().isIndex())
        printer << " : " << operands[number].getType();
    });
  });
  printer << ']';
}

ParseResult parseValue(OpAsmParser &parser, Operands &operands, SmallVectorImpl<Type> &types,
                       ExprAttr &value) {
  Expr e;
  if (parser.parseLSquare() || parseBound(parser, operands, types, e) || parser.parseRSquare())
    return failure();
  value = ExprAttr::get(parser.getContext(), e);
  return success();
}

void printValue(OpAsmPrinter &printer, Operation *, ValueRange operands, TypeRange,
                ExprAttr value) {
  printBound(printer, operands, value.getValue());
}

ParseResult parseConditions(OpAsmParser &parser, Operands &operands, SmallVectorImpl<Type> &types,
                            ExprListAttr &conditions) {
  Index list;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
        return parseBound(parser, operands, types, list.emplace_back());
      }))
    return failure();
  conditions = ExprListAttr::get(parser.getContext(), list);
  return success();
}

void printConditions(OpAsmPrinter &printer, Operation *, ValueRange operands, TypeRange,
                     ExprListAttr conditions) {
  printBound(printer, operands, conditions.getValue());
}

/// `[offset] if [conditions]`
ParseResult parseAccess(OpAsmParser &parser, Operands &operands, SmallVectorImpl<Type> &types,
                        ExprAttr &offset, ExprListAttr &conditions) {
  conditions = ExprListAttr::get(parser.getContext(), {});
  return failure(parseValue(parser, operands, types, offset) ||
                 (succeeded(parser.parseOptionalKeyword("if")) &&
                  parseConditions(parser, operands, types, conditions)));
}

void printAccess(OpAsmPrinter &printer, Operation *, ValueRange operands, TypeRange,
                 ExprAttr offset, ExprListAttr conditions) {
  printBound(printer, operands, offset.getValue());
  if (conditions.getValue().empty())
    return;
  printer << " if ";
  printBound(printer, operands, conditions.getValue());
}

/// Every variable of `list` must be a symbol, one of `indices`, or a lane of `type`.
LogicalResult verifyVariables(Operation *op, ValueRange indices, Type type, IndexRef list) {
  SmallVector<int64_t, 2> shape;
  if (auto vector = dyn_cast<VectorType>(type))
    llvm::append_range(shape, vector.getShape());
  if (shape.size() > 2)
    return op->emitOpError("needs a scalar, a vector or a 2-D tile");
  shape.insert(shape.begin(), 2 - shape.size(), 1);
  bool valid = true;
  for (Expr e : list)
    e.forEachVariable([&](const Atom &atom) {
      valid &= atom.kind != Atom::Kind::Index || atom.number < indices.size();
      valid &= atom.kind != Atom::Kind::Lane || atom.extent == shape[atom.number];
    });
  return valid ? success() : op->emitOpError("uses a position that ") << type << " does not have";
}

template <typename Op> LogicalResult verifyAccess(Op op, Type type) {
  if (getElementTypeOrSelf(type) != op.getBuffer().getType().getElementType())
    return op.emitOpError("needs the buffer's element type");
  Index list(op.getConditions());
  list.push_back(op.getOffset());
  return verifyVariables(op, op.getIndices(), type, list);
}

} // namespace
} // namespace corbel::tile

#include "dialects/tile/TileDialect.cpp.inc"

#define GET_OP_CLASSES
#include "dialects/tile/TileOps.cpp.inc"

namespace corbel::tile {

void TileDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "dialects/tile/TileOps.cpp.inc"
      >();
}

LogicalResult GridOp::verify() {
  if (getExtents().size() != getNumResults())
    return emitOpError("needs a result for each extent");
  return success();
}

LogicalResult IndexOp::verify() {
  return verifyVariables(*this, getIndices(), getType(), getValue());
}

LogicalResult MaskOp::verify() {
  return verifyVariables(*this, getIndices(), getType(), getConditions());
}

LogicalResult LoadOp::verify() { return verifyAccess(*this, getType()); }
LogicalResult StoreOp::verify() { return verifyAccess(*this, getValue().getType()); }

LogicalResult DotOp::verify() {
  VectorType result = getType();
  Type element = result.getElementType();
  if (getLhsFormat().has_value() != getRhsFormat().has_value())
    return emitOpError("needs the formats of both operands, or of neither");
  if (getLhsFormat())
    element = getLhs().getType().getElementType();
  int64_t depth = getLhs().getType().getDimSize(columnAxis);
  if (getLhs().getType() != VectorType::get({result.getDimSize(rowAxis), depth}, element) ||
      getRhs().getType() != VectorType::get({depth, result.getDimSize(columnAxis)}, element))
    return emitOpError("needs tiles of R×D, D×C and R×C, of one element type");
  return success();
}

LogicalResult ReduceOp::verify() {
  if (getAxis() > columnAxis)
    return emitOpError("needs axis 0 or 1");
  SmallVector<int64_t> shape(getSource().getType().getShape());
  shape[getAxis()] = 1;
  if (getType() != VectorType::get(shape, getSource().getType().getElementType()))
    return emitOpError("needs a result of size 1 along its axis");
  return success();
}

bool isKernel(func::FuncOp function) { return function->hasAttr(kindAttribute); }

GridOp gridOf(func::FuncOp kernel) { return *kernel.getOps<GridOp>().begin(); }

SmallVector<Expr> symbolsOf(func::FuncOp kernel) {
  auto names = kernel->getAttrOfType<ExprListAttr>(symbolsAttribute);
  return SmallVector<Expr>(names ? names.getValue() : IndexRef());
}

bool usesDoubles(func::FuncOp kernel) {
  auto isDouble = [](Type type) { return getElementTypeOrSelf(type).isF64(); };
  bool found = llvm::any_of(kernel.getArgumentTypes(), isDouble);
  kernel.walk([&](Operation *op) { found |= llvm::any_of(op->getResultTypes(), isDouble); });
  return found;
}

ScratchLayout::ScratchLayout(func::FuncOp kernel) {
  kernel.walk([&](ScratchOp op) {
    offsets[op] = bytes;
    MemRefType type = op.getType();
    bytes += int64_t(
        llvm::alignTo(type.getNumElements() * bytesPerElement(type.getElementType()), cacheLine));
  });
}

} // namespace corbel::tile
