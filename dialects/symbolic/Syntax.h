// Reading expressions from MLIR's textual form, and writing them to it.

#pragma once

#include "dialects/symbolic/Expr.h"

#include "mlir/IR/OpImplementation.h"

namespace corbel {

/// Reads a variable that has a syntax of the caller's own, if one comes next.
using VariableParser = llvm::function_ref<mlir::OptionalParseResult(Expr &)>;

/// Reads `2 * seq + floordiv(i0, 64) - "odd name"`. Indices come back without their extents.
mlir::ParseResult parseExpr(mlir::AsmParser &parser, Expr &result, VariableParser variable = {});

/// Reads and writes `[a, b, c]`.
mlir::ParseResult parseExprList(mlir::AsmParser &parser, llvm::SmallVectorImpl<Expr> &result);
void printExprList(mlir::AsmPrinter &printer, llvm::ArrayRef<Expr> list);

/// `[a, b, c]`, for messages.
std::string toString(llvm::ArrayRef<Expr> list);

} // namespace corbel
