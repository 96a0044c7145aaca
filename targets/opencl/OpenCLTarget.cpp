// The OpenCL target: the shared GPU generator, printed as source that the device's driver builds.

#include "targets/opencl/OpenCLTarget.h"

#include "compiler/Passes.h"
#include "compiler/Target.h"
#include "dialects/tile/Tile.h"
#include "targets/gpu/Device.h"
#include "targets/opencl/KernelPrinter.h"

#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace corbel::opencl {
namespace {

/// The limits are those that every OpenCL 1.2 GPU has, and the registers an integrated one's; the
/// rest is a mid-range Radeon.
const gpu::Device anyGPU = {.computeUnits = 32,
                            .waveSize = 64,
                            .threadsToHideLatency = 256,
                            .maxThreads = 256,
                            .localBytes = 32 << 10,
                            .vectorWidth = 4,
                            .accumulators = 32};

/// An implementation that runs a workgroup's threads one after another on a core. Between barriers
/// it keeps their values in memory, which a small workgroup keeps in the first cache.
const gpu::Device anyCPU = {.computeUnits = 16,
                            .waveSize = 64,
                            .threadsToHideLatency = 64,
                            .maxThreads = 64,
                            .localBytes = 32 << 10,
                            .vectorWidth = 8,
                            .accumulators = 64};

class OpenCLTarget : public gpu::DeviceTarget {
public:
  using DeviceTarget::DeviceTarget;

  StringRef driver() const override { return "opencl"; }

  llvm::Expected<Code> generate(ModuleOp kernels, CodeForm form,
                                function_ref<void()> kernelDone) const override {
    if (form == CodeForm::LLVM)
      return llvm::createStringError(
          "OpenCL code does not pass through LLVM; `--emit asm` shows its source");
    Code code;
    if (llvm::Error error = distribute(kernels, code))
      return error;
    PassManager passes(kernels.getContext());
    OpPassManager &each = passes.nest<func::FuncOp>();

    each.addPass(createExpandMath({.expandF16 = true, .avoidF64 = true}));
    each.addPass(createCSEPass());
    if (failed(passes.run(kernels)))
      return llvm::createStringError("internal error: a kernel could not be lowered");

    if (llvm::any_of(kernels.getOps<func::FuncOp>(), tile::usesDoubles))
      code.features = {"cl_khr_fp64"};
    llvm::raw_string_ostream os(code.bytes);
    printPrelude(os, !code.features.empty());
    for (auto kernel : kernels.getOps<func::FuncOp>()) {
      if (failed(printKernel(os, kernel, code.workgroups[kernel.getName()].threads)))
        return llvm::createStringError("internal error: a kernel could not be printed");
      kernelDone();
    }
    return code;
  }
};

llvm::Expected<std::unique_ptr<Target>> create(StringRef name, const TargetOptions &) {
  if (name != "opencl" && name != "opencl:cpu")
    return nullptr;
  return std::make_unique<OpenCLTarget>(name, name == "opencl" ? anyGPU : anyCPU);
}

} // namespace

void registerTarget() { registerTargetFamily({"opencl, opencl:cpu", create}); }

} // namespace corbel::opencl
