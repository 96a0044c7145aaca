// From what the command line names to the graph that all targets start from.

#pragma once

#include "tools/corbel-compile/Options.h"

namespace corbel {

/// A failure of these passes is the compiler's.
llvm::Error runPasses(mlir::ModuleOp module, llvm::function_ref<void(mlir::OpPassManager &)> add);

/// It has the entry point `main`, or a decoder's, or both.
llvm::Expected<mlir::OwningOpRef<mlir::ModuleOp>> buildGraph(mlir::MLIRContext &context,
                                                             const CompileOptions &options);

} // namespace corbel
