// Interval arithmetic over expressions.

#pragma once

#include "dialects/symbolic/Expr.h"

namespace corbel {

/// Bounds on `offset + sum(terms)`, from the bounds of each atom alone.
Interval rangeOfSum(llvm::ArrayRef<Term> terms, int64_t offset);

/// Whether `a * b`, and a sum of a few such products, has coefficients that do not wrap. Reasoning
/// about order is sound only for those.
bool multipliesExactly(Expr a, Expr b);

} // namespace corbel
