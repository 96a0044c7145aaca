// corbel-opt: runs single passes on textual IR, for tests and for debugging.

#include "compiler/Passes.h"
#include "compiler/Pipeline.h"
#include "compiler/simplify/Simplify.h"
#include "compiler/training/Passes.h"
#include "targets/Targets.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  corbel::registerDialects(registry);
  mlir::registerCanonicalizerPass();
  mlir::registerCSEPass();
  corbel::registerCompilerPasses();
  corbel::training::registerTrainingPasses();
  mlir::PassPipelineRegistration<>("simplify", "The simplify phase", corbel::addSimplifyPasses);
  corbel::registerAllTargets();
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, "Corbel's pass driver\n", registry));
}
