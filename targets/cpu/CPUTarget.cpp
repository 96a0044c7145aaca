// The CPU target: its pipeline, run on all kernels in parallel.

#include "targets/cpu/CPUTarget.h"

#include "compiler/Passes.h"
#include "dialects/tile/Tile.h"
#include "targets/cpu/Machine.h"
#include "targets/cpu/Passes.h"
#include "targets/llvm/MachineCode.h"
#include "targets/llvm/Passes.h"

#include "mlir/Transforms/Passes.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/Function.h"

using namespace mlir;

namespace corbel::cpu {
namespace {

class CPUTarget : public Target {
public:
  CPUTarget(const Machine &tilings, const Machine &instructions)
      : tilings(tilings), instructions(instructions) {}

  StringRef name() const override { return tilings.name; }
  StringRef driver() const override { return "cpu"; }

  TilingStyle style() const override { return tilings.style(); }
  Schedule schedule(const Workload &workload) const override { return tilings.schedule(workload); }

  llvm::Expected<Code> generate(ModuleOp kernels, CodeForm form,
                                function_ref<void()> kernelDone) const override {
    Machine machine = instructionsFor(kernels);
    Backend backend{.triple = "x86_64-unknown-linux-gnu",
                    .processor = machine.level().str(),
                    .features = machine.vnni.empty() ? "" : "+" + machine.vnni.str(),
                    .annotate = [&](llvm::Function &function) {
                      function.addFnAttr("prefer-vector-width",
                                         std::to_string(8 * machine.vectorBytes));
                    }};
    SmallVector<ModuleOp> modules = isolateKernels(kernels);
    PassManager passes(kernels.getContext());
    addLoweringPasses(passes.nest<ModuleOp>(), machine);
    if (failed(passes.run(kernels)))
      return llvm::createStringError("internal error: a kernel could not be lowered");

    llvm::Expected<Compiled> compiled = compileModules(modules, backend, form, kernelDone);
    if (!compiled)
      return compiled.takeError();
    if (form != CodeForm::Loadable)
      return Code{llvm::join(compiled->outputs, "\n")};
    Code code{.features = machine.features};
    if (llvm::Error error = linkSharedObject(compiled->outputs).moveInto(code.bytes))
      return error;
    return code;
  }

private:
  /// LLVM may find a use for an extension in any code, so only what is sure to gain is allowed one.
  Machine instructionsFor(ModuleOp kernels) const {
    Machine machine = instructions;
    auto multipliesBytes = [](tile::DotOp dot) {
      return getElementTypeOrSelf(dot.getRhs()) != getElementTypeOrSelf(dot.getResult())
                 ? WalkResult::interrupt()
                 : WalkResult::advance();
    };
    if (machine.vectorBytes < tilings.vectorBytes ||
        !kernels.walk(multipliesBytes).wasInterrupted())
      machine.vnni = {};
    if (!machine.vnni.empty())
      machine.features.push_back(machine.vnni.str());
    return machine;
  }

  void addLoweringPasses(OpPassManager &passes, const Machine &machine) const {
    passes.addNestedPass<func::FuncOp>(createUnrollTiles({.lanes = tilings.vectorBytes / 4,
                                                          .registerLanes = machine.vectorBytes / 4,
                                                          .hasVNNI = !machine.vnni.empty()}));
    passes.addPass(createCSEPass());
    passes.addPass(createExpandMath(
        {.expandRounding = !machine.has("sse4.1"), .expandF16 = !machine.has("f16c")}));
    passes.addPass(createLowerAccesses());
    passes.addPass(createCSEPass());
    passes.addPass(createConvertToLLVM());
  }

  const Machine &tilings, &instructions;
};

llvm::Expected<std::unique_ptr<Target>> create(StringRef name, const TargetOptions &options) {
  const Machine *tilings = findMachine(name);
  if (!tilings)
    return nullptr;
  const Machine *instructions =
      options.instructions.empty() ? tilings : findMachine(options.instructions);
  if (!instructions)
    return llvm::createStringError("--instructions needs a CPU target, not \"" +
                                   options.instructions + "\"");
  return std::make_unique<CPUTarget>(*tilings, *instructions);
}

} // namespace

void registerTarget() {
  registerTargetFamily({"cpu, x86-64, x86-64-v2, x86-64-v3[+vnni], x86-64-v4[+vnni]", create});
  registerCPUPasses();
}

} // namespace corbel::cpu
