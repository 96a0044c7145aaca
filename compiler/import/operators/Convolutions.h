// The transposed convolution, which is an operator and a gradient.

#pragma once

#include "compiler/import/Tensor.h"

namespace corbel::importer {

/// Of the convolution that is transposed, whose input has the spatial sizes `large`.
struct Geometry {
  IntegersRef strides, dilations;
  IndexRef low;
  ShapeRef large;
  int64_t groups;
};

/// The operands and the result are laid out as in ONNX. `bias` may be null.
Tensor convolveTransposed(Tensor x, Tensor weights, Tensor bias, const Geometry &geometry);

} // namespace corbel::importer
