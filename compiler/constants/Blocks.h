// Quantises rows of floats in blocks, for `graph.block_scales` and `graph.block_codes`.

#pragma once

#include "compiler/constants/Strided.h"

namespace corbel::constants {

/// All tensors are row-major.
void findScales(const Strided &scales, const Strided &source, int64_t bits);
void findCodes(const Strided &codes, const Strided &source, const Strided &scales);

} // namespace corbel::constants
