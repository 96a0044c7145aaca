// Decides which operations share a kernel.

#pragma once

#include "compiler/constants/Weights.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace corbel {

/// The operations of one kernel, in order. The last is the root, whose result the kernel stores.
using Group = llvm::SmallVector<mlir::Operation *>;

/// Whether the operation costs nothing, and so may stand in many groups.
inline bool isFree(mlir::Operation *op) {
  return llvm::isa<graph::ViewOp, graph::SplatOp, graph::IotaOp>(op);
}

/// Whether the operation's result is its first operand, with some elements overwritten.
inline bool updatesOperand(mlir::Operation *op) {
  auto place = llvm::dyn_cast<graph::PlaceOp>(op);
  return llvm::isa<graph::ScatterOp>(op) || (place && place.getTarget());
}

inline bool needsStoredOperands(mlir::Operation *op) {
  return graph::isStep(op) || llvm::isa<mlir::func::CallOp, mlir::func::ReturnOp>(op);
}

/// Groups everything that the block's steps and results need, other than weights, in the order of
/// the roots. Unless `fuse` is set, each operation is alone.
llvm::SmallVector<Group> formGroups(mlir::Block &block, const Weights &weights, bool fuse);

} // namespace corbel
