// Computes weights that differ from device to device.

#pragma once

#include "dialects/plan/Plan.h"

namespace corbel {

/// Turns each `graph.part` of an entry point into a view, which can be pointed at any device's
/// part.
class SplitWeights {
public:
  explicit SplitWeights(plan::EntryOp entry);

  /// Whether `weight` is computed from a part.
  bool contains(mlir::Value weight) const { return split.contains(weight); }
  /// Makes evaluating such a weight give what this device has.
  void choose(int64_t device);

private:
  llvm::SmallVector<graph::ViewOp> parts;
  llvm::DenseSet<mlir::Value> split;
};

} // namespace corbel
