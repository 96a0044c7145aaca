// Packs buffers with known lifetimes into one arena.

#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace corbel::runtime {

/// A buffer that is in use from its first step to its last, both included.
struct LiveBuffer {
  uint64_t bytes;
  size_t firstStep, lastStep;
};

struct ArenaLayout {
  /// One for each buffer, aligned to `bufferAlignment`.
  std::vector<uint64_t> offsets;
  uint64_t bytes = 0;
};

/// Walks the steps in order, and gives each buffer the memory that was freed last if it fits
/// there, because that memory is still in the cache. O(n log n). Throws if the size overflows.
ArenaLayout planArena(std::span<const LiveBuffer> buffers);

} // namespace corbel::runtime
