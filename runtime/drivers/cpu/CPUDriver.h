// The driver that runs native code on the host's own processor.

#pragma once

#include "runtime/drivers/Driver.h"

namespace corbel::runtime {

const Device &cpuDevice();

} // namespace corbel::runtime
