// A plan as machine code: what the runtime's interpreter does, for a program that has no runtime.

#pragma once

#include "targets/cpu/library/Interface.h"

namespace llvm {
class Module;
} // namespace llvm

namespace corbel::cpu {

/// Defines NAME_run. It needs the kernels, and a symbol `weights` where the artifact's bytes from
/// `weightsOffset` on lie.
void emitPlan(llvm::Module &module, const Interface &interface, llvm::StringRef weights,
              uint64_t weightsOffset);

} // namespace corbel::cpu
