// The passes from an imported model to one step of training it.

#pragma once

#include "compiler/training/Passes.h"

namespace corbel::training {

struct StepOptions {
  AddObjectiveOptions objective;
  /// Without a pattern, the model's own weights are trained.
  AddAdaptersOptions adapters;
  AddOptimizerOptions optimizer;
};

/// In place of `addGraphPasses`. `weights` is as for --weights, or empty.
void addStepPasses(mlir::OpPassManager &passes, const StepOptions &options, llvm::StringRef weights,
                   bool optimize);

} // namespace corbel::training
