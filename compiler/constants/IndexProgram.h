// Evaluates an index expression at every position of a shape.

#pragma once

#include "dialects/symbolic/Expr.h"

namespace corbel::constants {

/// Hands `use` the values of `e`, which has no symbols, in row-major order and a batch at a time.
/// `first` counts the values that came before.
void tabulate(Expr e, llvm::ArrayRef<int64_t> shape,
              llvm::function_ref<void(int64_t first, llvm::ArrayRef<int64_t> values)> use);

} // namespace corbel::constants
