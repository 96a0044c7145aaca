// The arithmetic of `graph.map`, on the host.

#pragma once

#include "compiler/constants/Strided.h"

namespace corbel::constants {

/// Writes the function of `inputs` to `result`.
void applyFunction(graph::MapKind kind, const Strided &result, llvm::ArrayRef<Strided> inputs);

/// Combines each element of `source` into the same element of `totals`, which repeats along the
/// axes that are reduced, and holds the type that `source` is computed in.
void accumulate(graph::Combiner combiner, const Strided &totals, const Strided &source);

/// Likewise adds the products of `lhs` and `rhs`.
void accumulateProducts(const Strided &totals, const Strided &lhs, const Strided &rhs);

} // namespace corbel::constants
