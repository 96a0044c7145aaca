// The CPU target: its pipeline, run on all kernels in parallel.

#include "targets/cpu/CPUTarget.h"

#include "compiler/Passes.h"
#include "dialects/tile/Tile.h"
#include "targets/cpu/NarrowProducts.h"
#include "targets/cpu/Passes.h"
#include "targets/llvm/MachineCode.h"
#include "targets/llvm/Passes.h"

#include "mlir/Transforms/Passes.h"
#include "llvm/ADT/SmallSet.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/Function.h"

using namespace mlir;

namespace corbel::cpu {
namespace {

Backend backendOf(const Machine &machine) {
  SmallVector<std::string> features;
  for (const Extension &extension : machine.extensions)
    features.push_back("+" + extension.feature.str());
  return {.triple = machine.isArm() ? "aarch64-unknown-linux-gnu" : "x86_64-unknown-linux-gnu",
          .processor = machine.isArm() ? "generic" : machine.level.str(),
          .features = llvm::join(features, ","),
          .annotate = [bits = 8 * machine.vectorBytes](llvm::Function &function) {
            function.addFnAttr("prefer-vector-width", std::to_string(bits));
          }};
}

class CPUTarget : public Target {
public:
  CPUTarget(Machine tilings, Machine instructions)
      : targetName(tilings.name()), tilings(std::move(tilings)),
        instructions(std::move(instructions)) {}

  StringRef name() const override { return targetName; }
  StringRef driver() const override { return "cpu"; }

  TilingStyle style() const override { return tilings.style(); }
  Schedule schedule(const Workload &workload) const override { return tilings.schedule(workload); }

  std::vector<Schedule> alternatives(const Workload &workload) const override {
    return tilings.alternatives(workload);
  }

  llvm::Expected<Code> generate(ModuleOp kernels, CodeForm form,
                                function_ref<void()> kernelDone) const override {
    Machine machine = instructionsFor(kernels);
    SmallVector<ModuleOp> modules = isolateKernels(kernels);
    PassManager passes(kernels.getContext());
    addLoweringPasses(passes.nest<ModuleOp>(), machine);
    if (failed(passes.run(kernels)))
      return llvm::createStringError("internal error: a kernel could not be lowered");

    llvm::Expected<Compiled> compiled =
        compileModules(modules, backendOf(machine), form, kernelDone);
    if (!compiled)
      return compiled.takeError();
    if (form == CodeForm::LLVM || form == CodeForm::Assembly)
      return Code{llvm::join(compiled->outputs, "\n")};
    Code code{.features = machine.features};
    for (const Extension &extension : machine.extensions)
      code.features.push_back(extension.feature.str());
    if (llvm::Error error = linkObjects(compiled->outputs, form).moveInto(code.bytes))
      return error;
    return code;
  }

private:
  /// LLVM may find a use for an extension in any code, so only what is sure to gain is allowed one.
  Machine instructionsFor(ModuleOp kernels) const {
    llvm::SmallSet<Narrow, 2> used;
    kernels.walk([&](tile::DotOp dot) {
      if (std::optional<Narrow> operands = operandsOf(dot))
        used.insert(*operands);
    });
    Machine machine = instructions;
    llvm::erase_if(machine.extensions, [&](const Extension &extension) {
      return machine.vectorBytes < tilings.vectorBytes || !used.contains(extension.operands);
    });
    return machine;
  }

  void addLoweringPasses(OpPassManager &passes, const Machine &machine) const {
    passes.addPass(createExpandMath({.expandRounding = !machine.isArm() && !machine.has("sse4.1"),
                                     .expandF16 = !machine.isArm() && !machine.has("f16c")}));
    passes.addPass(createCSEPass());
    passes.addNestedPass<func::FuncOp>(
        createUnrollTiles({.lanes = tilings.vectorBytes / 4, .instructions = machine.name()}));
    passes.addPass(createLowerAccesses());
    passes.addPass(createCSEPass());
    passes.addPass(createConvertToLLVM());
  }

  std::string targetName;
  Machine tilings, instructions;
};

llvm::Expected<std::unique_ptr<Target>> create(StringRef name, const TargetOptions &options) {
  std::optional<Machine> tilings = findMachine(name);
  if (!tilings)
    return nullptr;
  std::optional<Machine> instructions =
      options.instructions.empty() ? tilings : findMachine(options.instructions);
  if (!instructions)
    return llvm::createStringError("--instructions needs a CPU target, not \"" +
                                   options.instructions + "\"");
  return std::make_unique<CPUTarget>(*tilings, *instructions);
}

} // namespace

Backend backendFor(StringRef target) {
  return backendOf(findMachine(target.split('+').first).value_or(Machine()));
}

void registerTarget() {
  registerTargetFamily({"cpu, x86-64, x86-64-v2, x86-64-v3[+vnni], x86-64-v4[+vnni][+bf16], "
                        "aarch64[+dotprod][+bf16]",
                        create});
  registerCPUPasses();
}

} // namespace corbel::cpu
