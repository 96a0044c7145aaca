// The NVIDIA targets: the shared GPU generator, through NVVM, to PTX and perhaps a cubin.

#include "targets/nvidia/NVIDIATarget.h"

#include "dialects/tile/Tile.h"
#include "targets/gpu/NativeTarget.h"
#include "targets/nvidia/Chips.h"
#include "targets/nvidia/Ptxas.h"

#include "llvm/IR/Function.h"

using namespace mlir;

namespace corbel::nvidia {
namespace {

constexpr StringLiteral names = "sm_75, sm_80, sm_86, sm_89, sm_90, sm_100, sm_120";
/// The PTX that brought `mma.sync` for 8-bit floats.
constexpr int ptxOfMinifloats = 84;

bool multipliesMinifloats(ModuleOp kernels) {
  return kernels
      .walk([](tile::DotOp dot) {
        bool found = dot.getLhsFormatAttr() && isMinifloat(dot.getLhsFormatAttr().getValue());
        return found ? WalkResult::interrupt() : WalkResult::advance();
      })
      .wasInterrupted();
}

/// One module of PTX from several, which all have the same header.
std::string joinModules(ArrayRef<std::string> modules) {
  constexpr StringLiteral endOfHeader = ".address_size 64\n";
  std::string text = modules.front();
  for (StringRef module : modules.drop_front())
    text += module.split(endOfHeader).second;
  return text;
}

class NVIDIATarget : public gpu::NativeTarget {
public:
  NVIDIATarget(const Chip &chip, const TargetOptions &options)
      : NativeTarget(chip.name(), chip.device(), options), chip(chip) {}

  StringRef driver() const override { return "cuda"; }

private:
  Backend backendFor(ModuleOp kernels) const override {
    int ptx = std::max(chip.ptx, multipliesMinifloats(kernels) ? ptxOfMinifloats : 0);
    return {"nvptx64-nvidia-cuda", chip.name(), "+ptx" + std::to_string(ptx)};
  }

  void annotate(llvm::Function &kernel, int64_t threads) const override {
    kernel.setCallingConv(llvm::CallingConv::PTX_Kernel);
    kernel.addFnAttr("nvvm.reqntid", std::to_string(threads));
    // Or ptxas spills a few registers, to fit one more workgroup on a multiprocessor.
    kernel.addFnAttr("nvvm.minctasm", "1");
  }

  CodeForm intermediateForm() const override { return CodeForm::Assembly; }

  llvm::Error assemble(ArrayRef<std::string> kernels, CodeForm form, Code &code) const override {
    code.bytes = joinModules(kernels);
    if (form != CodeForm::Loadable)
      return llvm::Error::success();
    return assembleCubin(code.bytes, name(), options.assembler).moveInto(code.binary);
  }

  const Chip &chip;
};

llvm::Expected<std::unique_ptr<Target>> create(StringRef name, const TargetOptions &options) {
  StringRef rest = name;
  if (!rest.consume_front("sm_"))
    return nullptr;
  for (const Chip &chip : chips())
    if (chip.name() == name)
      return std::make_unique<NVIDIATarget>(chip, options);

  // PTX runs on every later chip.
  int sm = 0;
  std::string advice = rest.consumeInteger(10, sm) ? "" : "; for an older GPU, use --target opencl";
  for (const Chip &chip : chips())
    if (chip.sm <= sm)
      advice = "; --target " + chip.name() + " runs on it";
  return llvm::createStringError("unknown target \"" + name + "\"; NVIDIA's are " + names + advice);
}

} // namespace

void registerTarget() { registerTargetFamily({names, create}); }

} // namespace corbel::nvidia
