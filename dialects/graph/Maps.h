// Builders for elementwise operations.

#pragma once

#include "dialects/graph/Graph.h"

namespace corbel::graph {

/// A `graph.map` whose result type follows from its operands.
mlir::Value map(mlir::OpBuilder &builder, mlir::Location location, MapKind kind,
                mlir::ValueRange inputs);

/// Builds nothing if the tensor has that type.
mlir::Value castTo(mlir::OpBuilder &builder, mlir::Location location, mlir::Value tensor,
                   mlir::Type element);

/// Changes the element type of an operation's result, but not what its users see.
void retype(mlir::Operation *op, mlir::Type element);

} // namespace corbel::graph
