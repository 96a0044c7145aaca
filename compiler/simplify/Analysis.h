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

/// Whether this is a cast to an integer or a minifloat, a rounding, a remainder or a bitcast.
bool isRounding(mlir::Operation *op);
/// Whether this is a comparison that a rounding error can turn. It keeps a number's sign, and
/// whether it is NaN.
bool isThreshold(mlir::Operation *op);

/// The tensors in which an error of one ulp can become a whole step, because they feed a rounding,
/// or a comparison that does more than choose between two computed values, as activations and
/// gradients do. A product or a norm on the way ends that: the order of its sums is open anyway.
ValueSet findRoundedValues(mlir::Operation *root);
/// Also those that feed any threshold, or that enter or leave a branch or a loop.
ValueSet findExactValues(mlir::Operation *root);

} // namespace corbel::simplify
