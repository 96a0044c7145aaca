// corbel-opt: runs single passes on textual IR, for tests and for debugging.

#include "compiler/Passes.h"
#include "compiler/simplify/Simplify.h"
#include "dialects/graph/Graph.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  registry.insert<corbel::graph::GraphDialect, mlir::arith::ArithDialect, mlir::func::FuncDialect,
                  mlir::math::MathDialect>();
  mlir::registerCanonicalizerPass();
  mlir::registerCSEPass();
  corbel::registerCompilerPasses();
  mlir::PassPipelineRegistration<>("simplify", "The simplify phase", corbel::addSimplifyPasses);
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, "Corbel's pass driver\n", registry));
}
