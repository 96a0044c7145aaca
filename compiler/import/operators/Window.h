// The geometry that convolutions and pools share: a kernel sliding over [batch, channels,
// spatial...].

#pragma once

#include "compiler/import/Node.h"

namespace corbel::importer {

/// Each list has an entry for every spatial dimension.
struct Window {
  /// Reads `strides`, `dilations` and `pads`, and leaves `output` empty.
  Window(const Node &node, IntegersRef kernel);
  /// Also settles `auto_pad` and `ceil_mode`, and so `output`. Each axis must have room for a
  /// window, unless it is empty and may be.
  static Window over(const Node &node, Tensor input, IntegersRef kernel, bool mayBeEmpty = false);

  size_t rank() const { return kernel.size(); }
  /// The distance from the first tap to past the last.
  int64_t span(size_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
  bool padsToSame() const { return autoPad.starts_with("SAME"); }
  /// Divides `total` between the two ends, with the odd one where `auto_pad` wants it.
  void setPadding(size_t axis, Expr total);

  Integers kernel, strides, dilations;
  llvm::StringRef autoPad;
  Index low, high;
  Shape output;
};

/// The spatial sizes of a convolution's weights, which `kernel_shape` may repeat.
Integers kernelOf(const Node &node, Tensor weights);

/// The convolution that the attributes of `node` describe, with channels first and no bias.
Tensor convolve(const Node &node, Tensor x, Tensor weights);
/// Likewise, the average of floats over a window.
Tensor averagePool(Node &node, Tensor x);

} // namespace corbel::importer
