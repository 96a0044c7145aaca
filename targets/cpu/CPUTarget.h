// The CPU target.

#pragma once

#include "targets/llvm/MachineCode.h"

namespace corbel::cpu {

/// For code that runs wherever this target's kernels do.
Backend backendFor(llvm::StringRef target);

/// Registers its targets and its passes.
void registerTarget();

} // namespace corbel::cpu
