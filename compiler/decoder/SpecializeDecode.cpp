// The specialize-decode pass: gives runs of one token a sequence steps and kernels of their own.

#include "compiler/Passes.h"
#include "compiler/decoder/Decoder.h"
#include "dialects/graph/Substitute.h"
#include "dialects/plan/Plan.h"

using namespace mlir;

namespace corbel {

#define GEN_PASS_DEF_SPECIALIZEDECODE
#include "compiler/Passes.h.inc"

namespace {

struct SpecializeDecode : impl::SpecializeDecodeBase<SpecializeDecode> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    auto entry = symbols.lookup<plan::EntryOp>(decoder::entryName);
    if (!entry)
      return;
    // Ports, weights and checks stay outside, where both branches find them.
    auto steps = llvm::filter_to_vector(
        llvm::make_pointer_range(*entry.getBody()),
        llvm::IsaPred<plan::TemporaryOp, plan::LaunchOp, plan::CopyOp, plan::CollectiveOp>);
    auto b = OpBuilder::atBlockEnd(entry.getBody());
    auto choice = plan::IfOp::create(b, entry.getLoc(), 1 - decoder::seq());
    Block *prefill = b.createBlock(&choice.getElseSteps());
    b.createBlock(&choice.getThenSteps());

    IRMapping temporaries;
    DenseMap<StringRef, func::FuncOp> kernels;
    for (Operation *step : steps) {
      step->moveBefore(prefill, prefill->end());
      auto launch = dyn_cast<plan::LaunchOp>(b.clone(*step, temporaries));
      if (!launch)
        continue;
      func::FuncOp &kernel = kernels[launch.getKernel()];
      if (!kernel)
        kernel = specialize(symbols.lookup<func::FuncOp>(launch.getKernel()), symbols);
      launch.setKernel(kernel.getName());
    }
  }

  /// The kernel itself, if that changes nothing.
  static func::FuncOp specialize(func::FuncOp general, SymbolTable &symbols) {
    OwningOpRef<func::FuncOp> kernel = general.clone();
    graph::substitute(*kernel, {{decoder::seq(), 1}, {decoder::tokens(), decoder::batch()}});
    if (kernel->getFunctionType() == general.getFunctionType())
      return general;
    kernel->setName(("decode_" + general.getName()).str());
    symbols.insert(*kernel);
    return kernel.release();
  }
};

} // namespace
} // namespace corbel
