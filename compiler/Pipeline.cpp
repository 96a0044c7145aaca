// The whole pipeline. After it, a target turns the kernels into code and packaging writes the plan.

#include "compiler/Pipeline.h"

#include "compiler/Passes.h"
#include "compiler/simplify/Simplify.h"
#include "dialects/plan/Plan.h"
#include "dialects/tile/Tile.h"

#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace corbel {

void registerDialects(DialectRegistry &registry) {
  registry.insert<arith::ArithDialect, func::FuncDialect, math::MathDialect, scf::SCFDialect,
                  graph::GraphDialect, plan::PlanDialect, tile::TileDialect>();
}

void addGraphPasses(OpPassManager &passes, bool optimize, StringRef precision) {
  if (optimize) {
    passes.addNestedPass<func::FuncOp>(createRecognizeQuantizedProducts());
    passes.addNestedPass<func::FuncOp>(createKeepQuantized());
    addSimplifyPasses(passes);
  }
  passes.addNestedPass<func::FuncOp>(createDecompose({.keepTiled = optimize}));
  if (precision != "fp32")
    passes.addPass(createNarrowFloats({precision.str()}));
}

void addTargetPasses(OpPassManager &passes, const Target &target, bool optimize) {
  std::string name = target.name().str();
  if (optimize) {
    OpPassManager &layout = passes.nest<func::FuncOp>();
    layout.addPass(createWidenProducts({name}));
    if (target.style().hasCaches) {

      layout.addPass(createUseWinograd());
      layout.addPass(createStorePadding());
    }
    layout.addPass(createSplitProducts({name}));
    layout.addPass(createSplitScans({name}));
    layout.addPass(createSinkViews());
    if (target.style().peelsEdges())
      layout.addPass(createReduceThinProducts({name}));
    if (target.style().hasCaches)
      layout.addPass(createPlaceParts());
    layout.addPass(createPackOperands({name}));
    layout.addPass(createCSEPass());
  }
  passes.addPass(createFuse({.separate = !optimize}));
  if (optimize && target.style().cacheBytes != 0)
    passes.addPass(createChainKernels({name}));
  passes.addPass(createBuildPlan());
  passes.addPass(createTileKernels({name, !optimize}));
}

} // namespace corbel
