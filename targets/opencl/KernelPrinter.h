// Prints distributed kernels as OpenCL C 1.2, with the arguments that docs/artifact.md specifies.

#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace corbel::opencl {

/// What a program needs before its first kernel.
void printPrelude(llvm::raw_ostream &os, bool usesDoubles);

/// No text from the model is printed, so none can be mistaken for code.
mlir::LogicalResult printKernel(llvm::raw_ostream &os, mlir::func::FuncOp kernel, int64_t threads);

} // namespace corbel::opencl
