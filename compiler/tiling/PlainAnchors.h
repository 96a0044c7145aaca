// Operations with loops, each result on its own: the plain lowering, and the stencil kernels.

#pragma once

#include "compiler/tiling/Emitter.h"

namespace corbel {

/// A tile of a reduction, a window, a matrix product or a convolution. On a tile of pixels ×
/// channels this is also the tuned form of pooling and of depthwise convolution.
mlir::Value emitPlainAnchor(tile::Builder &b, const Emitter &emitter, mlir::Operation *op,
                            IndexRef index, const Site &site);

/// Folds `count` steps into tiles that start as `identities`. A long float sum is taken in chunks,
/// which keeps its error near that of pairwise summation.
tile::Values accumulate(tile::Builder &b, graph::Combiner combiner, Expr count,
                        mlir::ValueRange identities,
                        llvm::function_ref<tile::Values(Expr, mlir::ValueRange)> step);

} // namespace corbel
