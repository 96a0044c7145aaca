// The pipeline from tiles to a vendor's machine code.

#include "targets/gpu/NativeTarget.h"

#include "compiler/Passes.h"
#include "targets/gpu/Passes.h"
#include "targets/llvm/Passes.h"
#include "targets/llvm/TemporaryFolder.h"

#include "mlir/Transforms/Passes.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/Function.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;

namespace corbel::gpu {

llvm::Expected<Code> NativeTarget::generate(ModuleOp kernels, CodeForm form,
                                            function_ref<void()> kernelDone) const {
  Code code;
  Backend backend = backendFor(kernels);
  backend.keepsBitcode = !options.irFolder.empty();
  backend.annotate = [&](llvm::Function &kernel) {
    kernel.setConvergent();
    kernel.addFnAttr("target-cpu", backend.processor);
    kernel.addFnAttr("target-features", backend.features);
    annotate(kernel, code.workgroups.at(kernel.getName()).threads);
  };
  if (llvm::Error error = distribute(kernels, code))
    return error;
  auto symbols = llvm::map_to_vector(kernels.getOps<func::FuncOp>(),
                                     [](func::FuncOp kernel) { return kernel.getName().str(); });

  SmallVector<ModuleOp> modules = isolateKernels(kernels);
  PassManager passes(kernels.getContext());
  OpPassManager &each = passes.nest<ModuleOp>();
  each.addPass(createCSEPass());
  each.addPass(createLowerAccesses({name().str()}));
  each.addPass(createExpandMath());
  each.addPass(createCSEPass());
  each.addPass(createConvertToLLVM({.indexBits = 32}));
  if (failed(passes.run(kernels)))
    return llvm::createStringError("internal error: a kernel could not be lowered");

  llvm::Expected<Compiled> compiled = compileModules(
      modules, backend, form == CodeForm::Loadable ? intermediateForm() : form, kernelDone);
  if (!compiled)
    return compiled.takeError();
  if (form == CodeForm::LLVM)
    return Code{llvm::join(compiled->outputs, "\n")};
  if (llvm::Error error = assemble(compiled->outputs, form, code))
    return error;
  for (StringRef image : {StringRef(code.bytes), StringRef(code.binary)})
    if (backend.keepsBitcode && !image.empty())
      if (llvm::Error error = saveIR(image, symbols, *compiled))
        return error;
  return code;
}

/// Files each kernel's IR under the hash of the image that has its code.
llvm::Error NativeTarget::saveIR(StringRef image, ArrayRef<std::string> symbols,
                                 const Compiled &compiled) const {
  std::string folder = options.irFolder + "/" + llvm::utohexstr(llvm::xxh3_64bits(image), true, 16);
  if (std::error_code error = llvm::sys::fs::create_directories(folder))
    return llvm::createFileError(folder, error);
  for (auto [symbol, bitcode] : llvm::zip(symbols, compiled.bitcode))
    if (llvm::Error error = writeFile((Twine(folder) + "/" + symbol + ".bc").str(), bitcode))
      return error;
  return llvm::Error::success();
}

} // namespace corbel::gpu
