// Gives symbols other values, throughout some IR.

#pragma once

#include "dialects/graph/Graph.h"

namespace corbel::graph {

using Substitution = llvm::SmallDenseMap<Expr, Expr>;

/// The extents of indices change too, so one whose extent becomes 1 disappears.
Expr substitute(Expr e, const Substitution &values);
/// In the attributes and types of `root` and of all that it holds.
void substitute(mlir::Operation *root, const Substitution &values);

} // namespace corbel::graph
