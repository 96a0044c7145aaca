// From the LLVM dialect to machine code, and from objects to one shared object.

#pragma once

#include "compiler/Target.h"

namespace llvm {
class Function;
class Module;
} // namespace llvm

namespace corbel {

/// A machine, in LLVM's words.
struct Backend {
  std::string triple, processor, features;
  /// Called on each kernel before it is optimised, from any thread.
  std::function<void(llvm::Function &)> annotate;
  bool keepsBitcode = false;
  std::vector<std::pair<std::string, uint32_t>> moduleFlags;
};

/// By module.
struct Compiled {
  /// An object file, or text.
  std::vector<std::string> outputs;
  /// The optimised IR, if the backend keeps it.
  std::vector<std::string> bitcode;
};

/// Moves each kernel into a nested module, so that they compile independently. With no kernels
/// there is one empty module, since linking needs an input.
llvm::SmallVector<mlir::ModuleOp> isolateKernels(mlir::ModuleOp kernels);

llvm::Expected<Compiled> compileModules(llvm::ArrayRef<mlir::ModuleOp> modules,
                                        const Backend &backend, CodeForm form,
                                        llvm::function_ref<void()> moduleDone);

/// Optimises the module in place, and returns an object file or text.
std::string compileModule(llvm::Module &module, const Backend &backend, CodeForm form,
                          std::string *bitcode = nullptr);

/// A relocatable object, or else a shared one, which fails if it needs what it does not define.
llvm::Expected<std::string> linkObjects(llvm::ArrayRef<std::string> objects,
                                        CodeForm form = CodeForm::Loadable);

} // namespace corbel
