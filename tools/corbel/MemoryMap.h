// Where a plan's temporaries lie at some sizes, worked out as a session does but with no device.

#pragma once

#include "runtime/executor/MemoryPlanner.h"
#include "runtime/executor/Shapes.h"

namespace corbel::cli {

struct MemoryMap {
  MemoryMap(const artifact::EntryPointT &entry, const artifact::PlanT &plan,
            runtime::Shapes &shapes);

  struct Place : runtime::LiveBuffer {
    uint32_t buffer;
    uint64_t offset = 0;
  };
  struct Region {
    std::vector<Place> places;
    uint64_t bytes = 0;
  };

  /// The temporaries that live within one segment.
  Region arena;
  /// Those that outlive one. A session allocates each from a pool, so these offsets only keep them
  /// apart.
  Region pool;
  /// How many are in neither, because their sizes depend on symbols that are not bound.
  size_t unknownCount = 0;
  /// The most bytes that are in use at one step, and those of all the temporaries.
  uint64_t peakBytes = 0, totalBytes = 0;
};

/// None if it depends on a symbol that is not bound.
std::optional<uint64_t> bytesOf(const artifact::BufferT &buffer, const artifact::EntryPointT &entry,
                                runtime::Shapes &shapes);

} // namespace corbel::cli
