// Builds OpenCL C for a device, or takes the result from the disk cache.

#pragma once

#include "runtime/drivers/opencl/Context.h"

namespace corbel::runtime::opencl {

/// Throws the start of the compiler's log if the build fails.
Owned<cl_program> buildProgram(const Context &context, const std::string &source);

} // namespace corbel::runtime::opencl
