// The divisions that the sequencer and the vector unit share. None traps.

#pragma once

#include <cstdint>

namespace corbel::npu {

inline int64_t divide(int64_t a, int64_t b) {
  return b == 0 ? 0 : b == -1 ? static_cast<int64_t>(-static_cast<uint64_t>(a)) : a / b;
}

inline int64_t remainder(int64_t a, int64_t b) { return b == 0 || b == -1 ? 0 : a % b; }

inline bool roundsUp(int64_t a, int64_t b) { return remainder(a, b) != 0 && (a < 0) != (b < 0); }

inline int64_t floorDivide(int64_t a, int64_t b) { return divide(a, b) - roundsUp(a, b); }

inline int64_t modulo(int64_t a, int64_t b) { return remainder(a, b) + (roundsUp(a, b) ? b : 0); }

/// For a positive `b`, and an `a` that is not negative.
inline int64_t ceilDivide(int64_t a, int64_t b) { return a / b + (a % b != 0); }

} // namespace corbel::npu
