// `--emit static-library`: a model as an archive and a C header, which need no runtime.

#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/Error.h"

namespace corbel::cpu {

struct Library {
  std::string model;
  /// The archive. The header goes beside it.
  std::string path;
  std::string name;
};

/// Names a planned module's kernels after the library, so that one program can link several.
void nameKernels(mlir::ModuleOp module, const Library &library);

/// `artifact` has one variant, whose code is relocatable.
llvm::Error writeStaticLibrary(const std::string &artifact, const Library &library);

} // namespace corbel::cpu
