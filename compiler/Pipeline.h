// The passes from an imported model to tiled kernels and a plan.

#pragma once

#include "compiler/Target.h"

namespace corbel {

/// The dialects that the pipeline starts from and ends in.
void registerDialects(mlir::DialectRegistry &registry);

/// What all targets share. Without `optimize` (-O0) the graph only loses what has no plain
/// lowering. The passes for --precision and --tensor-parallel may follow.
void addGraphPasses(mlir::OpPassManager &passes, bool optimize);

/// After all those, for a language model. The options are as for --weights and --cache.
void addDecoderPasses(mlir::OpPassManager &passes, llvm::StringRef weights, llvm::StringRef cache);

/// Once for each target, on a copy of the graph.
void addTargetPasses(mlir::OpPassManager &passes, const Target &target, bool optimize);

} // namespace corbel
