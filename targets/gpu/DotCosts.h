// The part of the cost model that is about kernels with dots.

#pragma once

#include "targets/gpu/Device.h"

namespace corbel::gpu {

Schedule scheduleProduct(const Device &device, const Workload &work);
Schedule scheduleAttention(const Device &device, const Workload &work);

/// The fewest threads, a power of two, that cover `count`, but no more than `most`.
inline int64_t threadsFor(int64_t count, int64_t most) {
  return std::min(int64_t(llvm::PowerOf2Ceil(count)), most);
}

/// The columns in a thread's vector, so that its accesses are the widest that there are.
int64_t vectorWidthFor(const Device &device, const Workload &work);

} // namespace corbel::gpu
