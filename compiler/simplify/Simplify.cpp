// The order of the simplify passes.

#include "compiler/simplify/Simplify.h"

#include "compiler/Passes.h"

#include "mlir/Transforms/Passes.h"

void corbel::addSimplifyPasses(mlir::OpPassManager &passes) {
  mlir::OpPassManager &function = passes.nest<mlir::func::FuncOp>();
  // CSE comes first too, because equal values can no longer be merged once they are folded to
  // blobs.
  auto normalize = [&] {
    function.addPass(mlir::createCSEPass());
    function.addPass(createSimplifyAlgebra());
    function.addPass(mlir::createCSEPass());
  };
  normalize();
  function.addPass(createRecognizeNorms());
  // Attention takes its scales before they can be folded into the weights.
  function.addPass(createRecognizeAttention());
  function.addPass(createFoldIntoWeights());
  function.addPass(createMergeProducts());
  function.addPass(createReduceStrength());
  normalize();
}
