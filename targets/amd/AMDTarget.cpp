// The AMD targets: the shared GPU generator, through LLVM's AMDGPU back end and lld, to a code
// object.

#include "targets/amd/AMDTarget.h"

#include "targets/amd/Chips.h"
#include "targets/amd/CodeObject.h"
#include "targets/gpu/NativeTarget.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/Function.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/TargetParser/TargetParser.h"

using namespace mlir;

namespace corbel::amd {
namespace {

/// What a launch would otherwise set up for every kernel, in registers and hidden arguments.
constexpr std::array unusedInputs = {"implicitarg-ptr", "dispatch-ptr",  "dispatch-id",
                                     "queue-ptr",       "lds-kernel-id", "flat-scratch-init",
                                     "workitem-id-y",   "workitem-id-z", "workgroup-id-y",
                                     "workgroup-id-z",  "cluster-id-y",  "cluster-id-z"};

/// The oldest that any ROCm for this chip uses. ROCm 5.2 cannot tell which chip version 5 is for,
/// and version 6, which brought the generic targets, needs ROCm 6.3.
uint32_t codeObjectVersion(const Chip &chip) {
  if (chip.isGeneric())
    return 6;
  return chip.generation >= 12 || chip.has("gfx940-insts") ? 5 : 4;
}

class AMDTarget : public gpu::NativeTarget {
public:
  AMDTarget(const Chip &chip, const TargetOptions &options)
      : NativeTarget(chip.name, chip.device(), options), chip(chip) {}

  StringRef driver() const override { return "hip"; }

private:
  Backend backendFor(ModuleOp) const override {
    // RDNA would spread a workgroup over two compute units, and empty their caches at each barrier.
    Backend backend{triple.str(), chip.name.str(),
                    chip.isRDNA() ? "+wavefrontsize32,+cumode" : "+wavefrontsize64"};
    backend.moduleFlags = {{"amdhsa_code_object_version", 100 * codeObjectVersion(chip)}};
    return backend;
  }

  void annotate(llvm::Function &kernel, int64_t threads) const override {
    kernel.setCallingConv(llvm::CallingConv::AMDGPU_KERNEL);
    kernel.addFnAttr("amdgpu-flat-work-group-size", llvm::formatv("{0},{0}", threads).str());
    for (const char *input : unusedInputs)
      kernel.addFnAttr(std::string("amdgpu-no-") + input);
    // From gfx90a on, sums can stay in ordinary registers, which spares the moves to and fro.
    if (chip.has("gfx90a-insts"))
      kernel.addFnAttr("amdgpu-agpr-alloc", "0");
  }

  CodeForm intermediateForm() const override { return CodeForm::Loadable; }

  llvm::Error assemble(ArrayRef<std::string> kernels, CodeForm form, Code &code) const override {
    if (form == CodeForm::Loadable)
      return linkCodeObject(kernels).moveInto(code.bytes);
    code.bytes = llvm::join(kernels, "\n");
    return llvm::Error::success();
  }

  const Chip chip;
};

llvm::Expected<std::unique_ptr<Target>> create(StringRef name, const TargetOptions &options) {
  if (!name.starts_with("gfx"))
    return nullptr;
  SmallVector<StringRef> names = chipNames();
  if (const StringRef *known = llvm::find(names, name); known != names.end())
    return std::make_unique<AMDTarget>(Chip(*known), options);

  std::string advice;
  StringRef bare = name.split(':').first;
  if (llvm::is_contained(names, bare))
    advice = "use --target " + bare.str() + ", whose code suits every xnack and sramecc setting";
  else if (llvm::AMDGPU::parseArchAMDGCN(bare) != llvm::AMDGPU::GK_NONE)
    advice = "for a GPU older than gfx900, use --target opencl";
  else
    advice = "`corbel devices` names this machine's chips, and AMD's targets are " +
             llvm::join(names, ", ");
  return llvm::createStringError("unknown target \"" + name + "\"; " + advice);
}

} // namespace

void registerTarget() {
  registerTargetFamily(
      {"AMD's chips from gfx900 on (gfx942, gfx1032, gfx11-generic, ...)", create});
}

} // namespace corbel::amd
