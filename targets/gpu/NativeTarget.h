// A GPU target whose code LLVM selects.

#pragma once

#include "targets/gpu/Device.h"
#include "targets/llvm/MachineCode.h"

namespace corbel::gpu {

class NativeTarget : public DeviceTarget {
public:
  NativeTarget(llvm::StringRef name, Device device, TargetOptions options)
      : DeviceTarget(name, std::move(device)), options(std::move(options)) {}

  llvm::Expected<Code> generate(mlir::ModuleOp kernels, CodeForm form,
                                llvm::function_ref<void()> kernelDone) const final;

protected:
  /// LLVM's machine for these tiled kernels. The caller fills in the rest.
  virtual Backend backendFor(mlir::ModuleOp kernels) const = 0;
  /// Makes a function a kernel of exactly `threads`.
  virtual void annotate(llvm::Function &kernel, int64_t threads) const = 0;
  /// What LLVM is to make of each kernel, for `assemble`.
  virtual CodeForm intermediateForm() const = 0;
  /// Fills in the bytes of `code` from each kernel's, for a form other than LLVM.
  virtual llvm::Error assemble(llvm::ArrayRef<std::string> kernels, CodeForm form,
                               Code &code) const = 0;

  const TargetOptions options;

private:
  llvm::Error saveIR(llvm::StringRef image, llvm::ArrayRef<std::string> symbols,
                     const Compiled &compiled) const;
};

} // namespace corbel::gpu
