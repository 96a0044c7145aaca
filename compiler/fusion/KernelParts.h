// The parts of a fused function: its anchor, its epilogue's result, and where that is stored.

#pragma once

#include "dialects/graph/Graph.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace corbel {

struct KernelParts {
  explicit KernelParts(mlir::func::FuncOp fused);

  /// Whether the anchor is a matrix product whose right side is a formula of quantised weights.
  bool decodesWeights() const;

  /// The operation with loops, if any.
  mlir::Operation *anchor = nullptr;
  /// The result, before a last view or placement that the kernel applies as it stores. It has the
  /// anchor's shape.
  mlir::Value core;
  /// In terms of `core`'s indices.
  Expr outputOffset;
};

} // namespace corbel
