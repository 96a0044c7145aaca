// The passes for training. Passes.td describes them.

#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace corbel::training {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "compiler/training/Passes.h.inc"

} // namespace corbel::training
