// The alignments that the artifact, the memory planner and the drivers agree on.

#pragma once

#include <cstdint>

namespace corbel::runtime {

/// Of weights, temporaries and scratch memory: a cache line, and the widest vector.
inline constexpr uint64_t bufferAlignment = 64;

constexpr uint64_t alignUp(uint64_t value, uint64_t alignment) {
  return (value + alignment - 1) / alignment * alignment;
}

} // namespace corbel::runtime
