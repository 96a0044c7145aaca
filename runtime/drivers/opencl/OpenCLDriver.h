// The driver that builds and runs OpenCL C on any OpenCL 1.2 device.

#pragma once

#include "runtime/drivers/Driver.h"

namespace corbel::runtime {

const Discovery &discoverOpenCL();

} // namespace corbel::runtime
