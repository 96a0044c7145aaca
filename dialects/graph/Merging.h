// How much room `graph.sort` has in its result.

#pragma once

#include "dialects/symbolic/Expr.h"

namespace corbel::graph {

/// Merging starts from runs of this length, and writes at most this many elements without a check.
constexpr int64_t firstRunLength = 8, longestMergeSegment = 256;

/// Room for the runs of `length` elements, with a mark after each, and the last one rounded up to
/// whole segments. A row of the result has it twice.
inline Expr mergeRoom(Expr length) {
  return length + min(length, longestMergeSegment) + floorDiv(length, firstRunLength) +
         firstRunLength + 1;
}

} // namespace corbel::graph
