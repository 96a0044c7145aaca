// The filters that Resize and GridSample share.

#pragma once

#include "compiler/import/Tensor.h"

namespace corbel::importer {

/// The weight of a sample at `distance`, which is not negative.
inline Tensor linearWeight(Tensor distance) { return maximum(1 - distance, 0); }

/// Keys' cubic convolution, whose slope at a distance of 1 is `a`.
inline Tensor cubicWeight(Tensor distance, double a) {
  Tensor d = minimum(distance, 2);
  return where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, (((d - 5) * d + 8) * d - 4) * a);
}

} // namespace corbel::importer
