// Matching by meaning: a tensor is seen as the element that is read, whichever views lie between.
//
// If %t is the transpose of %x, and %y adds %t and a broadcast of %b, then the operands of
// Access(%y) are %x at [i1, i0] and %b at [i1].

#pragma once

#include "dialects/graph/Graph.h"

namespace corbel::simplify {

/// `tensor` read at `index`, which is in terms of the indices of the value that matching began at.
struct Access {
  /// Both look through views.
  explicit Access(mlir::Value start);
  Access(mlir::Value start, IndexRef position);

  mlir::Value tensor;
  Index index;

  bool operator==(const Access &) const = default;

  /// Whether the tensor is a `graph.map` of this kind, and what that reads.
  bool is(graph::MapKind kind) const;
  Access operand(unsigned number) const;

  /// The tensor of `shape` that holds what is read.
  mlir::Value materialize(mlir::OpBuilder &builder, mlir::Location location, ShapeRef shape) const;
};

/// Whether `access` reads a value that varies with nothing but the last index of `shape`.
bool isPerChannel(const Access &access, ShapeRef shape);
/// Those values, as a vector.
mlir::Value channelsOf(mlir::OpBuilder &builder, mlir::Location location, const Access &access,
                       ShapeRef shape);

/// Whether `position` is provably in [0, size).
inline bool isWithin(Expr position, Expr size) {
  return isNonNegative(position) && isLess(position, size) == Answer::Yes;
}

/// The number in a splat of floats.
std::optional<double> floatSplatOf(mlir::Value tensor);

/// A multiplication or division of operand `operand` by one finite number.
struct Scaling {
  unsigned operand;
  double factor;
};
std::optional<Scaling> asScaling(mlir::Value tensor);

/// Whether `type` is a float that holds every value of `other`.
bool isAtLeastAsPrecise(mlir::Type type, mlir::Type other);

/// The operation that alone reads `tensor`, once, if there is one.
mlir::Operation *soleUserOf(mlir::Value tensor);

/// Swaps the last two axes.
mlir::Value transposeMatrices(mlir::OpBuilder &builder, mlir::Location location,
                              mlir::Value tensor);

/// Erases what no longer has a use, so that counts of uses are true for the next pass.
void eraseUnused(mlir::Operation *root);

} // namespace corbel::simplify
