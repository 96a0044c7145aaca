// The driver for AMD's GPUs, over the HIP runtime.

#pragma once

#include "runtime/drivers/Driver.h"

namespace corbel::runtime {

const Discovery &discoverHIP();

} // namespace corbel::runtime
