// The queue of a CUDA or HIP device.

#pragma once

#include "runtime/drivers/gpu/GPU.h"

namespace corbel::runtime::gpu {

class StreamQueue : public Queue {
public:
  /// For work of a library's own, after a flush(). The next wait() waits for that too.
  virtual Stream lendStream() = 0;
};

/// `functions` are those of the variant's kernels.
std::unique_ptr<Queue> createQueue(const GPU &gpu, const artifact::VariantT &variant,
                                   std::span<const Function> functions,
                                   const QueueOptions &options);

} // namespace corbel::runtime::gpu
