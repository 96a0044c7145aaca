// From the LLVM dialect to x86-64 code, and from objects to one shared object.

#pragma once

#include "compiler/Target.h"
#include "targets/cpu/Machine.h"

namespace corbel::cpu {

/// An object file, or text. Safe to call on different modules at once.
llvm::Expected<std::string> compileModule(mlir::ModuleOp module, const Machine &machine,
                                          CodeForm form);

/// Fails if the objects need anything that they do not define.
llvm::Expected<std::string> linkSharedObject(llvm::ArrayRef<std::string> objects);

} // namespace corbel::cpu
