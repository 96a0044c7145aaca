// Converts between stored elements and the types that the evaluator computes in: double for every
// float, and int64_t or uint64_t for every integer.

#pragma once

#include "compiler/constants/Strided.h"

namespace corbel::constants {

/// Calls `use` with a value of the type in which elements of `type` are computed.
template <typename Use> auto withNumberType(mlir::Type type, Use use) {
  if (llvm::isa<mlir::FloatType>(type))
    return use(double());
  return isUnsigned(type) ? use(uint64_t{}) : use(int64_t{});
}

/// Both convert as `graph.map cast` does.
template <typename Number>
void load(mlir::Type type, Row row, llvm::MutableArrayRef<Number> values);
template <typename Number> void store(mlir::Type type, Row row, llvm::ArrayRef<Number> values);

} // namespace corbel::constants
