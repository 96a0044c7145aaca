// OpenCL C for types, constants and elementwise operations.
//
// Integers are unsigned, so that they wrap, and are reinterpreted where a sign matters. A 16-bit
// float is only ever moved, as a ushort. A boolean is an int: 0 or 1 as a scalar and 0 or -1 in a
// vector, which is what the language's comparisons give.

#pragma once

#include "mlir/IR/Operation.h"

namespace corbel::opencl {

std::string typeName(mlir::Type type);

/// `value` is a scalar or a splat.
std::string literal(mlir::TypedAttr value);

/// `.s2` for lane 2.
std::string swizzle(llvm::ArrayRef<int64_t> lanes);

/// The value of an arith, math or vector operation, whose operands are names or literals; nothing
/// if OpenCL C has no such operation.
std::optional<std::string> expression(mlir::Operation *op, llvm::ArrayRef<std::string> operands);

} // namespace corbel::opencl
