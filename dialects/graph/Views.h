// Builders for the usual views. Each returns the simplest form of its result: it composes with a
// view, a splat or an iota that it reads, and builds nothing for the identity.

#pragma once

#include "dialects/graph/Graph.h"

namespace corbel::graph {

/// `source` at `map(i)` for each index `i` of `shape`. Write the map with `identityMap(shape)`.
mlir::Value view(mlir::OpBuilder &builder, mlir::Location location, mlir::Value source,
                 ShapeRef shape, IndexRef map);

mlir::Value reshape(mlir::OpBuilder &builder, mlir::Location location, mlir::Value source,
                    ShapeRef shape);

/// Dimension `k` of the result is dimension `order[k]` of the source.
mlir::Value transpose(mlir::OpBuilder &builder, mlir::Location location, mlir::Value source,
                      llvm::ArrayRef<int64_t> order);

/// Aligns the trailing dimensions, each of which is the result's or 1. Which of the two may be left
/// to run time.
mlir::Value broadcastTo(mlir::OpBuilder &builder, mlir::Location location, mlir::Value source,
                        ShapeRef shape);

/// Undoes a reduction's loss of the ascending `axes` by repeating `source` along them.
mlir::Value broadcastAlong(mlir::OpBuilder &builder, mlir::Location location, mlir::Value source,
                           ShapeRef shape, llvm::ArrayRef<int64_t> axes);

/// `size` elements along `axis`, from `start`, `step` apart.
mlir::Value slice(mlir::OpBuilder &builder, mlir::Location location, mlir::Value source,
                  int64_t axis, Expr start, Expr size, Expr step = 1);

/// A tensor like `like`, with `value` in every position.
mlir::Value splatLike(mlir::OpBuilder &builder, mlir::Location location, mlir::Value like,
                      double value);

/// False if `source` is a view that would make an unreasonably large map with `map`. Chains of
/// reshapes and transpositions that do not cancel grow exponentially; such views stay apart.
bool composesWith(mlir::Value source, IndexRef map);

} // namespace corbel::graph
