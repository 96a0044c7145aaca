// What some threads of this machine's CPU reach together, with its widest vectors.

#pragma once

#include <cstdint>

namespace corbel::cli {

/// Float32 operations a second, on multiply-adds alone. It takes about 80 ms.
double measurePeakFlops(unsigned threads, bool isHeldToAvx2 = false);

/// Bytes a second, when each thread reads its part of `bytes` again and again. So they come from
/// the nearest cache that holds them all.
double measureReadBandwidth(unsigned threads, uint64_t bytes);

} // namespace corbel::cli
