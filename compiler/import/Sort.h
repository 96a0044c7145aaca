// Putting elements in order. NaN is greater than infinity, and -0 equals 0.

#pragma once

#include "compiler/import/Tensor.h"

namespace corbel::importer {

/// int32 or int64 elements that are ordered, and equal, as those of `x` are.
Tensor sortKeys(Tensor x);

/// The positions of the first `count` elements of each row, in order. Equal elements keep theirs.
/// The caller sees to it that a row has that many.
Tensor sortedPositions(Tensor x, Expr count, bool descending = false);

} // namespace corbel::importer
