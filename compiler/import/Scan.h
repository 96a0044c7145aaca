// Running totals along an axis.

#pragma once

#include "compiler/import/Tensor.h"

namespace corbel::importer {

struct ScanOptions {
  /// Leaves each element out of its own total.
  bool exclusive = false;
  /// Starts from the last element.
  bool reverse = false;
};

Tensor scan(Tensor x, graph::Combiner combiner, int64_t axis, ScanOptions options = {});

/// y[i] = decay[i] * y[i - 1] + x[i], from zero.
Tensor decayingSum(Tensor x, Tensor decay, int64_t axis);

} // namespace corbel::importer
