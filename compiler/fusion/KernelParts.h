// The parts of a fused function: its anchor, its epilogue's result, and where that is stored.

#pragma once

#include "dialects/graph/Graph.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace corbel {

/// Along one axis, a stencil's result `y` reads `span` elements from `y * stride - low`.
struct Slide {
  int64_t inputLines, lines, stride, span, low;

  /// The elements that so many neighbouring results read.
  int64_t reach(int64_t count) const { return (count - 1) * stride + span; }
};

/// Of a depthwise convolution or a window, if all its numbers along this axis are known.
std::optional<Slide> slideOf(mlir::Operation *stencil, int64_t axis);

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
