// Interval arithmetic over expressions.

#pragma once

#include "dialects/symbolic/Expr.h"

namespace corbel {

/// Bounds on `offset + sum(terms)`, from the bounds of each atom alone.
Interval rangeOfSum(llvm::ArrayRef<Term> terms, int64_t offset);

} // namespace corbel
