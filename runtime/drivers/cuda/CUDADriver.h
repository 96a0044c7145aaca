// The driver for NVIDIA's GPUs, over CUDA's driver API.

#pragma once

#include "runtime/drivers/Driver.h"

namespace corbel::runtime {

const Discovery &discoverCUDA();

} // namespace corbel::runtime
