// The discrete Fourier transform of any length, in O(n log n).
//
// Signals are [..., parts, n]: a row of real parts and, unless `parts` is 1, one of imaginary
// parts.

#pragma once

#include "compiler/import/Tensor.h"

namespace corbel::importer {

/// The sign of the exponent.
enum class Direction : int8_t { Forward = -1, Inverse = 1 };

/// The first `count` frequencies, as [..., 2, count]. Neither direction divides by n.
Tensor fourierTransform(Tensor signals, Expr count, Direction direction);

/// `table` as a constant, if it depends on constants alone and is not huge.
Tensor tabulate(Tensor table);

} // namespace corbel::importer
