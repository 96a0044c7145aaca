// Decides which tensors are computed at compile time and stored in the artifact.

#pragma once

#include "dialects/graph/Graph.h"

namespace corbel {

/// A weight depends on constants alone and is no larger than they are: a scaled, transposed filter
/// is one, a bias broadcast over an image is not. Nothing that reads a `graph.pack` is a weight,
/// since that would undo the packing.
class Weights {
public:
  explicit Weights(mlir::Block &block);

  bool contains(mlir::Value tensor) const { return weights.contains(tensor); }

  /// Whether `tensor` is a map in a formula of constants, one of which is packed. That is how
  /// quantised weights are read, so the formula is computed wherever it is needed, and not stored.
  bool isDecoded(mlir::Value tensor) const { return decoded.contains(tensor); }

private:
  void findDecoded(mlir::Block &block);
  llvm::DenseSet<mlir::Value> weights, decoded;
};

} // namespace corbel
