// Matrix products and convolutions, seen as one thing.

#pragma once

#include "compiler/Schedule.h"
#include "dialects/graph/Graph.h"

namespace corbel {

/// `batch` products of [rows × depth] by [depth × columns]. A convolution's groups are the batch,
/// its pixels the rows, and its taps and input channels the depth.
class Product {
public:
  /// Nothing for other operations, among them a depthwise convolution, which is a stencil.
  static std::optional<Product> match(mlir::Operation *op);

  Workload workload() const;

  /// Builds the left operand as [batch, rows, depth...]. No data moves: this is a view, over a pad
  /// if the convolution has padding.
  mlir::Value lhs(mlir::OpBuilder &builder) const;
  /// Builds the right operand as [batch, depth..., columns].
  mlir::Value rhs(mlir::OpBuilder &builder) const { return asRhs(builder, op->getOperand(1)); }
  /// The same view of another tensor of that operand's shape.
  mlir::Value asRhs(mlir::OpBuilder &builder, mlir::Value tensor) const;

  /// The right operand, if it is a whole matrix from a table of floats for each of the batch. The
  /// kernel reads those where they lie.
  graph::GatherOp chosenMatrices() const;

  /// Where an element of the operation's own right operand is in `rhs()`.
  Index positionInRhs(IndexRef index) const;
  /// The batch, row and column of an element of the operation's own result, and the reverse.
  Index positionInResult(IndexRef index) const;
  Index resultIndex(Expr batchIndex, Expr row, Expr column) const;

  mlir::Operation *op;
  Expr batch, rows, columns;
  Shape depth;
  /// The dimensions of the result that make up the batch and the rows.
  ShapeRef batchShape, rowShape;
};

/// One step of a recurrence, by its widest variable and its deepest product.
Workload workloadOf(graph::RecurOp op);

/// What a workload calls the type of an operand that `anchor` multiplies.
mlir::Type formatOf(mlir::Operation *anchor, mlir::Value operand);

/// The distance in memory between neighbours along the last axis, if there is one.
std::optional<Expr> innerStride(mlir::Value tensor);

/// The convolution's input with its padding added, and cropped to what is read. Position
/// `i * strides + k * dilations` of it is what the convolution reads for result `i` and tap `k`.
mlir::Value paddedInput(mlir::OpBuilder &builder, graph::ConvOp conv);

} // namespace corbel
