// Computes, on the host, the value of a tensor that depends on constants alone.

#pragma once

#include "dialects/graph/Graph.h"

#include <memory>

namespace corbel {

/// Row-major elements in their storage form, at any alignment.
struct HostTensor {
  graph::TensorType type;
  llvm::ArrayRef<char> bytes;
  /// Keeps `bytes` alive. Null if they belong to an attribute or to the mapped model file.
  std::shared_ptr<const void> owner;

  int64_t size() const;
  /// Element `i`, converted.
  double floatAt(int64_t i) const;
  int64_t integerAt(int64_t i) const;
  mlir::TypedAttr attributeAt(int64_t i) const;
};

/// Builds a constant. A small one is copied into the IR. A large one only refers to
/// `tensor.bytes`, and holds on to the owner.
mlir::Value createConstant(mlir::OpBuilder &builder, mlir::Location location, HostTensor tensor);

/// Whether `evaluate` can compute this operation's result from known operands: it is of a kind that
/// the evaluator has, and nothing in it is symbolic.
bool isEvaluable(mlir::Operation *op);

/// The elements of `tensor`, or nothing if it depends on anything that is not evaluable, needs an
/// intermediate of more than `maxElements`, or gathers out of range.
std::optional<HostTensor> evaluate(mlir::Value tensor, int64_t maxElements = INT64_MAX);

} // namespace corbel
