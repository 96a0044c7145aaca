// The queue of a CUDA or HIP device.

#pragma once

#include "runtime/drivers/gpu/GPU.h"

namespace corbel::runtime::gpu {

/// `functions` are those of the variant's kernels.
std::unique_ptr<Queue> createQueue(const GPU &gpu, const artifact::VariantT &variant,
                                   std::span<const Function> functions,
                                   const QueueOptions &options);

} // namespace corbel::runtime::gpu
