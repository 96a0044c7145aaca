// The passes that all targets of LLVM's share. Passes.td describes them.

#pragma once

#include "mlir/Pass/Pass.h"

namespace corbel {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "targets/llvm/Passes.h.inc"

} // namespace corbel
