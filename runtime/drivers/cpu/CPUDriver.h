// The driver that runs native code on the host's own processor.

#pragma once

#include "runtime/drivers/Driver.h"

namespace corbel::runtime {

const Discovery &discoverCPU();

} // namespace corbel::runtime
