// The OpenCL target: the shared GPU generator, printed as source that the device's driver builds.

#include "targets/opencl/OpenCLTarget.h"

#include "compiler/Passes.h"
#include "compiler/Target.h"
#include "dialects/tile/Tile.h"
#include "targets/gpu/Device.h"
#include "targets/gpu/Passes.h"
#include "targets/opencl/KernelPrinter.h"

#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace corbel::opencl {
namespace {

/// The limits are those that every OpenCL 1.2 GPU has, and the registers an integrated one's; the
/// rest is a mid-range Radeon.
constexpr gpu::Device anyGPU = {.computeUnits = 32,
                                .waveSize = 64,
                                .threadsToHideLatency = 256,
                                .maxThreads = 256,
                                .localBytes = 32 << 10,
                                .vectorWidth = 4,
                                .accumulators = 32};

/// An implementation that runs a workgroup's threads one after another on a core. Between barriers
/// it keeps their values in memory, which a small workgroup keeps in the first cache.
constexpr gpu::Device anyCPU = {.computeUnits = 16,
                                .waveSize = 64,
                                .threadsToHideLatency = 64,
                                .maxThreads = 64,
                                .localBytes = 32 << 10,
                                .vectorWidth = 8,
                                .accumulators = 64};

bool usesDoubles(ModuleOp kernels) {
  return kernels
      .walk([](Operation *op) {
        auto isDouble = [](Type type) { return getElementTypeOrSelf(type).isF64(); };
        auto kernel = dyn_cast<func::FuncOp>(op);
        bool found = llvm::any_of(op->getResultTypes(), isDouble) ||
                     (kernel && llvm::any_of(kernel.getArgumentTypes(), isDouble));
        return found ? WalkResult::interrupt() : WalkResult::advance();
      })
      .wasInterrupted();
}

class OpenCLTarget : public Target {
public:
  OpenCLTarget(StringRef label, const gpu::Device &device) : label(label), device(device) {}

  StringRef name() const override { return label; }
  StringRef driver() const override { return "opencl"; }
  TilingStyle style() const override { return gpu::Device::style(); }
  Schedule schedule(const Workload &workload) const override { return device.schedule(workload); }

  llvm::Expected<Code> generate(ModuleOp kernels, CodeForm form,
                                function_ref<void()> kernelDone) const override {
    if (form == CodeForm::LLVM)
      return llvm::createStringError(
          "OpenCL code does not pass through LLVM; `--emit asm` shows its source");
    PassManager passes(kernels.getContext());
    OpPassManager &each = passes.nest<func::FuncOp>();
    each.addPass(gpu::createDistributeToThreads({device.vectorWidth}));
    each.addPass(createExpandMath({.expandF16 = true, .avoidF64 = true}));
    each.addPass(createCSEPass());
    if (failed(passes.run(kernels)))
      return llvm::createStringError("internal error: a kernel could not be lowered");

    Code code;
    if (usesDoubles(kernels))
      code.features = {"cl_khr_fp64"};
    llvm::raw_string_ostream os(code.bytes);
    printPrelude(os, !code.features.empty());
    for (auto kernel : kernels.getOps<func::FuncOp>()) {
      if (tile::ScratchLayout(kernel).bytes > device.localBytes)
        return llvm::createStringError("internal error; -O0 is a way round it: kernel " +
                                       kernel.getName() +
                                       " needs more local memory than the target has");
      int64_t threads = llvm::product_of(gpu::workgroupShape(kernel));
      code.workgroupSizes[kernel.getName()] = threads;
      if (failed(printKernel(os, kernel, threads)))
        return llvm::createStringError("internal error: a kernel could not be printed");
      kernelDone();
    }
    return code;
  }

private:
  std::string label;
  const gpu::Device &device;
};

llvm::Expected<std::unique_ptr<Target>> create(StringRef name, const TargetOptions &) {
  if (name != "opencl" && name != "opencl:cpu")
    return nullptr;
  return std::make_unique<OpenCLTarget>(name, name == "opencl" ? anyGPU : anyCPU);
}

} // namespace

void registerTarget() { registerTargetFamily({"opencl, opencl:cpu", create}); }

} // namespace corbel::opencl
