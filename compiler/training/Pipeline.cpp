// The passes from an imported model to one step of training it.

#include "compiler/training/Pipeline.h"

#include "compiler/Passes.h"
#include "compiler/Pipeline.h"

using namespace mlir;

namespace corbel::training {

void addStepPasses(OpPassManager &passes, const StepOptions &options, StringRef weights,
                   bool optimize) {
  if (!options.adapters.patterns.empty())
    passes.addPass(createAddAdapters(options.adapters));
  passes.addPass(createAddObjective(options.objective));
  addGraphPasses(passes, optimize);
  if (!weights.empty())
    passes.addNestedPass<func::FuncOp>(createQuantizeWeights({weights.str()}));
  if (optimize)
    passes.addNestedPass<func::FuncOp>(createSinkViews());
  passes.addPass(createDifferentiate());
  passes.addPass(createAddOptimizer(options.optimizer));
  addGraphPasses(passes, optimize);
}

} // namespace corbel::training
