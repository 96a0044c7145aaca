// How much a fused kernel computes and moves, for profiles.

#pragma once

#include "dialects/symbolic/Expr.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace corbel {

/// Multiplications and additions.
Expr flopsIn(mlir::Operation *function);
/// The bytes that it must read and write, each counted once.
Expr trafficOf(mlir::func::FuncOp kernel);

} // namespace corbel
