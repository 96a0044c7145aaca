// The passes that all GPU targets share. Passes.td describes them.

#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace corbel::gpu {

/// The threads along each axis of a kernel's workgroup.
std::array<int64_t, 2> workgroupShape(mlir::func::FuncOp kernel);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "targets/gpu/Passes.h.inc"

} // namespace corbel::gpu
