// A list of axes that is known only at run time. The rank of a result is still fixed, so operators
// compute its sizes as small tensors, and read those.

#pragma once

#include "compiler/import/Builder.h"

namespace corbel::importer {

class GivenAxes {
public:
  /// The run fails if one of `axes` is out of range for `rank`.
  GivenAxes(Tensor axes, int64_t rank);

  /// For each dimension, whether it is listed.
  Tensor listed() const;
  /// For each dimension, the entry of `values` that goes with it in the list, or else `fallback`.
  Tensor spread(Tensor values, Operand fallback) const;
  /// The sizes of `x` on the dimensions that are not listed.
  Shape removeFrom(Tensor x) const;
  /// Sizes that are 1 on the listed dimensions, and those of `x` on the others.
  Shape insertInto(Tensor x) const;

private:
  /// [rank, count]: whether a dimension is the first, the second, ... that is not listed.
  Tensor others(int64_t count) const;

  /// [entries, rank]: whether an entry names a dimension.
  Tensor matches;
};

/// The sizes of `x`, as a vector.
Tensor sizesOf(Tensor x);
/// The length of a list that decides a rank.
int64_t axisCount(Tensor list, llvm::StringRef role = "axes");

} // namespace corbel::importer
