// Watches what the runtime does: its calls into a vendor's library, and its own allocations.

#pragma once

#include "runtime/drivers/gpu/GPU.h"

#include <functional>
#include <map>

namespace corbel::test {

struct Activity {
  /// By the member's name in gpu::Library. Changes of the thread's device are left out.
  std::map<std::string, size_t> calls;
  /// On the heap, other than by the library.
  size_t allocations = 0;
};

/// What this thread does in `body`. Other threads must not use the library meanwhile.
Activity watch(const runtime::gpu::GPU &gpu, const std::function<void()> &body);

} // namespace corbel::test
