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

/// An arena comes in blocks, as a device may limit the size of one allocation.
struct ArenaLayout {
  struct Place {
    size_t block = 0;
    /// Aligned to `bufferAlignment`.
    uint64_t offset = 0;
  };
  /// One for each buffer. Empty buffers lie at the start of block 0, which may be empty itself.
  std::vector<Place> places;
  std::vector<uint64_t> blockBytes;
};

/// Walks the steps in order, and gives each buffer the memory that was freed last if it fits
/// there, because that memory is still in the cache. O(n log n) for each block. Throws if the size
/// overflows. A buffer too large for `maxBlockBytes` gets a block of its exact size, for itself.
ArenaLayout planArena(std::span<const LiveBuffer> buffers, uint64_t maxBlockBytes = UINT64_MAX);

} // namespace corbel::runtime
