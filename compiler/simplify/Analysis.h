// What the simplify passes need to know about a whole function. Each takes one sweep.

#pragma once

#include "compiler/simplify/Access.h"

#include "llvm/ADT/DenseSet.h"

namespace corbel::simplify {

using ValueSet = llvm::DenseSet<mlir::Value>;

/// The tensors that can be evaluated at compile time.
ValueSet findConstants(mlir::Operation *root);
/// Whether `access` reads one of them, or a splat, whose shape does not matter.
bool isConstant(const Access &access, const ValueSet &constants);

/// The tensors in which an error of one ulp can become a whole step, because they feed a cast to an
/// integer, a rounding or a remainder. A product or a norm on the way ends that: the order of its
/// sums is open anyway.
ValueSet findExactValues(mlir::Operation *root);

} // namespace corbel::simplify
