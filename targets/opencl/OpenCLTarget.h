// The OpenCL target.

#pragma once

namespace corbel::opencl {

/// Registers its target.
void registerTarget();

} // namespace corbel::opencl
