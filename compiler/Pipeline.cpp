// The pipeline, but for the passes that a flag asks for, which tools/corbel-compile/Graph.cpp adds.
// After it, a target turns the kernels into code and packaging writes the plan.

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

void addGraphPasses(OpPassManager &passes, bool optimize) {
  if (optimize) {
    passes.addNestedPass<func::FuncOp>(createRecognizeQuantizedProducts());
    passes.addNestedPass<func::FuncOp>(createKeepQuantized());
    addSimplifyPasses(passes);
  }
  passes.addNestedPass<func::FuncOp>(createDecompose({.keepTiled = optimize}));
}

void addDecoderPasses(OpPassManager &passes, StringRef weights, StringRef cache) {
  OpPassManager &function = passes.nest<func::FuncOp>();
  function.addPass(createQuantizeWeights({weights.str()}));
  function.addPass(createPickLogits());
  function.addPass(createPageCache({cache.str()}));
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
  if (optimize && !target.style().peelsEdges())
    passes.addPass(createSpecializeDecode());
  passes.addPass(createTileKernels({name, !optimize}));
}

} // namespace corbel
