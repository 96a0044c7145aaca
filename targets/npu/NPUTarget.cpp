// The NPU target: each kernel is tiled to fit a scratchpad, or else left to the host.

#include "targets/npu/NPUTarget.h"

#include "runtime/drivers/npu/MachineFile.h"
#include "targets/npu/Lowering.h"
#include "targets/npu/TileProduct.h"

using namespace mlir;

namespace corbel::npu {
namespace {

/// Marks a kernel that is tiled for the host, and says why.
constexpr llvm::StringLiteral hostAttribute = "npu.host";
/// Runs on any machine of the compiler's own architecture.
#if defined(__aarch64__)
constexpr llvm::StringLiteral hostTarget = "aarch64";
#else
constexpr llvm::StringLiteral hostTarget = "x86-64";
#endif

class NPUTarget : public Target {
public:
  NPUTarget(StringRef label, Machine description, std::shared_ptr<const Target> host)
      : label(label), machine(std::move(description)), host(std::move(host)),
        capacity(machine.tiles.scratchpadBytes) {}

  StringRef name() const override { return label; }
  StringRef driver() const override { return "npu-sim"; }
  TilingStyle style() const override { return {.hasDMA = true}; }
  Schedule schedule(const Workload &workload) const override {
    return CostModel(machine, capacity).schedule(workload);
  }

  std::vector<Schedule> alternatives(const Workload &workload) const override {
    return {CostModel(machine, divideUp(capacity, 2)).schedule(workload),
            CostModel(machine, divideUp(capacity, 4)).schedule(workload)};
  }

  /// The cost model only estimates what fused work needs, so a tiling is tried, and if it does not
  /// fit is made again for a smaller scratchpad.
  void tile(func::FuncOp function, bool plain) const override {
    std::string obstacle = "it does not fit a scratchpad";
    for (NPUTarget smaller = *this; smaller.capacity > 0;) {
      OwningOpRef<func::FuncOp> trial = cast<func::FuncOp>(OpBuilder(function).clone(*function));
      tileFunction(*trial, smaller, plain, [&](corbel::Kernel &kernel) {
        return !plain && tileProduct(kernel, machine, CostModel(machine, smaller.capacity));
      });
      llvm::Expected<Lowered> lowered = lower(*trial, machine);
      if (!lowered) {
        obstacle = llvm::toString(lowered.takeError());
        break;
      }
      if (lowered->scratchpadBytes <= capacity) {
        function.getBody().takeBody(trial->getBody());
        return function->setAttrs(trial.get()->getAttrDictionary());
      }
      smaller.capacity = std::min(smaller.capacity * 3 / 4,
                                  smaller.capacity * capacity / lowered->scratchpadBytes);
    }
    host->tile(function, plain);
    function->setAttr(hostAttribute, StringAttr::get(function.getContext(), obstacle));
  }

  llvm::Expected<Code> generate(ModuleOp kernels, CodeForm form,
                                function_ref<void()> kernelDone) const override {
    if (form == CodeForm::LLVM)
      return llvm::createStringError(
          "NPU code does not pass through LLVM; `--emit asm` shows its instructions");
    Module module{.machine = encode(machine)};
    for (auto function : llvm::make_early_inc_range(kernels.getOps<func::FuncOp>())) {
      if (auto obstacle = function->getAttrOfType<StringAttr>(hostAttribute)) {
        module.kernels.push_back({.symbol = function.getName().str(),
                                  .buffers = function.getNumArguments(),
                                  .sizes = uint32_t(tile::symbolsOf(function).size()),
                                  .runsOnHost = true,
                                  .obstacle = obstacle.str()});
        continue;
      }
      llvm::Expected<Lowered> lowered = lower(function, machine);
      if (!lowered)
        return lowered.takeError();
      module.kernels.push_back(std::move(lowered->kernel));
      function.erase();
      kernelDone();
    }
    if (form == CodeForm::Assembly)
      return Code{disassemble(module)};
    if (!kernels.getBody()->empty()) {
      llvm::Expected<Code> code = host->generate(kernels, form, kernelDone);
      if (!code)
        return code;
      module.hostCode = std::move(code->bytes);
    }
    return Code{encode(module)};
  }

private:
  std::string label;
  Machine machine;
  std::shared_ptr<const Target> host;
  /// The scratchpad that schedules are made for.
  int64_t capacity;
};

llvm::Expected<std::unique_ptr<Target>> create(StringRef name, const TargetOptions &) {
  auto [family, description] = name.split(':');
  if (family != "npu")
    return nullptr;
  llvm::Expected<std::shared_ptr<const Target>> host = createTarget(hostTarget);
  if (!host)
    return host.takeError();
  try {
    return std::make_unique<NPUTarget>(name, loadMachine(description.str()), *host);
  } catch (const std::runtime_error &error) {
    return llvm::createStringError(error.what());
  }
}

} // namespace

void registerTarget() { registerTargetFamily({"npu, npu:PRESET, npu:FILE", create}); }

} // namespace corbel::npu
