// What the shared GPU generator knows about a device, and the cost model built on that.

#pragma once

#include "compiler/Schedule.h"

namespace corbel::gpu {

struct Device {
  int64_t computeUnits;
  /// Threads that run in lockstep. A smaller workgroup leaves lanes idle.
  int64_t waveSize;
  /// Threads that a compute unit needs in order to hide the latency of memory.
  int64_t threadsToHideLatency;
  /// The limits of a workgroup.
  int64_t maxThreads;
  int64_t localBytes;
  /// Elements in a thread's widest access.
  int64_t vectorWidth;
  /// 32-bit registers that a thread can spare for a product's sums.
  int64_t accumulators;

  static TilingStyle style() { return {}; }
  Schedule schedule(const Workload &workload) const;
};

} // namespace corbel::gpu
