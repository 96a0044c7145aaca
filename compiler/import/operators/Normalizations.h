// What the normalisations of ONNX and of ONNX Runtime share.

#pragma once

#include "compiler/import/Builder.h"

namespace corbel::importer {

inline Tensor normalize(Tensor x, IntegersRef axes, double epsilon, bool centered) {
  return x.builder().make<graph::NormalizeOp>(x.withShape(x.shape()), x, axes,
                                              llvm::APFloat(epsilon), centered);
}

inline Tensor variance(Tensor x, IntegersRef axes) { return square(x - x.mean(axes)).mean(axes); }

/// The factor by which `normalize` scales, in at least 32 bits.
inline Tensor inverseDeviation(Tensor x, IntegersRef axes, double epsilon, bool centered) {
  x = x.widen();
  return 1 / sqrt((centered ? variance(x, axes) : square(x).mean(axes)) + epsilon);
}

/// Applies a scale and a bias that have one entry for each index of axis 1.
inline Tensor scaleChannels(Tensor x, Tensor scale, Tensor bias) {
  return x * scale.conformTo(x.size(1)).along(1, x) + bias.conformTo(x.size(1)).along(1, x);
}

/// Normalises each of `groups` runs of channels. The result's axis 1 is split into [group,
/// channel].
inline Tensor normalizeGroups(Tensor x, int64_t groups, double epsilon) {
  Tensor y = x.split(1, {groups, floorDiv(x.size(1), groups)});
  return normalize(y, y.axesFrom(2), epsilon, /*centered=*/true);
}

} // namespace corbel::importer
