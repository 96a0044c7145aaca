// The tiling of matrix products and convolutions for a machine with no caches.

#pragma once

#include "compiler/tiling/Kernel.h"
#include "targets/npu/CostModel.h"

namespace corbel::npu {

/// Returns false, having done nothing, unless the kernel's anchor is a product.
bool tileProduct(corbel::Kernel &kernel, const Machine &machine, const CostModel &costs);

} // namespace corbel::npu
