// A variant built for an OpenCL device, and the queues that run its plan.

#pragma once

#include "runtime/drivers/opencl/Context.h"

namespace corbel::runtime::opencl {

/// Builds the variant, and checks that the device can launch each kernel as the plan does.
std::unique_ptr<Program> loadProgram(Context &context, const artifact::ArtifactFile &file,
                                     const artifact::VariantT &variant);

} // namespace corbel::runtime::opencl
