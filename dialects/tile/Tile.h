// The tile dialect. TileOps.td describes it.

#pragma once

#include "dialects/graph/Graph.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

#include "dialects/tile/TileDialect.h.inc"

#define GET_OP_CLASSES
#include "dialects/tile/TileOps.h.inc"

namespace corbel::tile {

/// The axes of a tile, as `Expr::lane` numbers them. A 1-D vector has only columns.
constexpr unsigned rowAxis = 0;
constexpr unsigned columnAxis = 1;

/// Attributes of a kernel: what it computes, how it was tiled, and its arithmetic as an expression.
constexpr llvm::StringLiteral kindAttribute = "tile.kind";
constexpr llvm::StringLiteral scheduleAttribute = "tile.schedule";
constexpr llvm::StringLiteral flopsAttribute = "tile.flops";
/// The names of the symbols that a kernel takes at run time, in order.
constexpr llvm::StringLiteral symbolsAttribute = "tile.symbols";
/// Marks a kernel that expects its first operand's bytes to be in its result already.
constexpr llvm::StringLiteral updatesAttribute = "tile.updates";

/// In bytes. Scratch buffers start on one.
constexpr int64_t cacheLine = 64;

bool isKernel(mlir::func::FuncOp function);
GridOp gridOf(mlir::func::FuncOp kernel);
llvm::SmallVector<Expr> symbolsOf(mlir::func::FuncOp kernel);
bool usesDoubles(mlir::func::FuncOp kernel);

/// The position in a 1-D vector of this type.
inline Expr laneOf(mlir::Type type) { return Expr::lane(columnAxis, widthOf(type)); }

/// Where each scratch buffer lies in a worker's memory.
struct ScratchLayout {
  explicit ScratchLayout(mlir::func::FuncOp kernel);

  llvm::DenseMap<mlir::Value, int64_t> offsets;
  int64_t bytes = 0;
};

} // namespace corbel::tile
