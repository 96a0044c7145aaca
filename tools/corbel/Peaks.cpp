// What some threads of this machine's CPU reach together, with its widest vectors.

#include "tools/corbel/Peaks.h"

#include "runtime/platform/Memory.h"

#include <algorithm>
#include <array>
#include <barrier>
#include <chrono>
#include <numeric>
#include <thread>
#include <utility>
#include <vector>

namespace corbel::cli {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

/// The best of several windows counts, since the first finds the cores cold.
constexpr int windowCount = 4;

/// Spelled out, since GCC loses a size that depends on a template's argument.
template <int Lanes> struct VectorOf;
template <> struct VectorOf<4> {
  using Type [[gnu::vector_size(16)]] = float;
};
template <> struct VectorOf<8> {
  using Type [[gnu::vector_size(32)]] = float;
};
template <> struct VectorOf<16> {
  using Type [[gnu::vector_size(64)]] = float;
};

// A burst is a piece of work between two looks at the clock. `run` returns how much it did.

struct MultiplyAdds {
#if defined(__aarch64__)
  /// Covers a latency of four cycles on four units, with some to spare in 32 registers.
  static constexpr int chainCount = 24;
#else
  /// Covers a latency of five cycles on two units, and leaves room in 16 registers for operands.
  static constexpr int chainCount = 12;
#endif
  /// About a fifth of a millisecond.
  static constexpr int stepCount = 100'000;

  bool isHeldToAvx2;

  template <int Lanes> [[gnu::always_inline]] double run() const {
    using Vector = VectorOf<Lanes>::Type;
    // Read from and written to volatile memory, so that nothing is folded, merged or dropped.
    volatile float opaque = 0.5f;
    std::array<Vector, chainCount> chains;
    for (Vector &chain : chains)
      chain = Vector{} + opaque;

    for (int step = 0; step < stepCount; ++step) {
#pragma GCC unroll 24
      for (Vector &chain : chains)
        // The sum is the operand that AArch64's instruction overwrites. It falls from 0.5 to about
        // 1 / stepCount, far above the subnormal numbers.
        chain -= chain * chain;
    }

    for (const Vector &chain : chains)
      for (int lane = 0; lane < Lanes; ++lane)
        opaque = chain[lane];
    return 2.0 * Lanes * chainCount * stepCount;
  }
};

struct Reads {
  static constexpr size_t vectorsPerStep = 8;
  /// A step of the widest vectors.
  static constexpr size_t granule = vectorsPerStep * 64;
  /// Makes the clock's cost vanish even at the speed of the first cache.
  static constexpr size_t leastBytes = 4 << 20;

  static constexpr bool isHeldToAvx2 = false;

  std::span<const std::byte> memory;

  template <int Lanes> [[gnu::always_inline]] double run() const {
    using Vector = VectorOf<Lanes>::Type;
    const auto *begin = reinterpret_cast<const volatile Vector *>(memory.data());
    const auto *end = reinterpret_cast<const volatile Vector *>(std::to_address(memory.end()));
    size_t done = 0;
    for (; done < leastBytes; done += memory.size())
      for (const volatile Vector *next = begin; next != end; next += vectorsPerStep)
#pragma GCC unroll 8
        for (size_t index = 0; index < vectorsPerStep; ++index) [[maybe_unused]]
          Vector loaded = next[index];
    return static_cast<double>(done);
  }
};

#if defined(__x86_64__)
template <typename Burst>
[[gnu::target("avx512f"), clang::min_vector_width(512)]] double runAvx512(const Burst &burst) {
  return burst.template run<16>();
}
template <typename Burst> [[gnu::target("avx2,fma")]] double runAvx2(const Burst &burst) {
  return burst.template run<8>();
}
#endif

template <typename Burst> double runWidest(const Burst &burst) {
#if defined(__x86_64__)
  if (!burst.isHeldToAvx2 && __builtin_cpu_supports("avx512f"))
    return runAvx512(burst);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    return runAvx2(burst);
#endif
  return burst.template run<4>();
}

/// The threads' work a second. Each calls `makeBurst` with its number.
template <typename MakeBurst>
double measure(unsigned threadCount, Clock::duration windowLength, MakeBurst makeBurst) {
  std::vector<double> amounts(threadCount);
  double best = 0;
  Clock::time_point start;
  // Threads are measured over the same window, for two of them may share a core.
  std::barrier boundary(threadCount, [&]() noexcept {
    Clock::time_point now = Clock::now();
    double seconds = std::chrono::duration<double>(now - std::exchange(start, now)).count();
    best = std::max(best, std::reduce(amounts.begin(), amounts.end()) / seconds);
  });
  auto work = [&](unsigned thread) {
    auto burst = makeBurst(thread);
    boundary.arrive_and_wait();
    for (int window = 0; window < windowCount; ++window) {
      double amount = 0;
      while (Clock::now() - start < windowLength)
        amount += runWidest(burst);
      amounts[thread] = amount;
      boundary.arrive_and_wait();
    }
  };

  std::vector<std::jthread> threads;
  threads.reserve(threadCount);
  try {
    while (threads.size() < threadCount)
      threads.emplace_back(work, threads.size());
  } catch (...) {
    for (size_t absent = threads.size(); absent < threadCount; ++absent)
      boundary.arrive_and_drop(); // Or else those that did start would wait for ever.
    throw;
  }
  threads.clear();
  return best;
}

} // namespace

double measurePeakFlops(unsigned threads, bool isHeldToAvx2) {
  return measure(threads, 20ms, [=](unsigned) { return MultiplyAdds{isHeldToAvx2}; });
}

double measureReadBandwidth(unsigned threads, uint64_t bytes) {
  size_t partBytes = std::max<size_t>(bytes / threads / Reads::granule, 1) * Reads::granule;
  platform::Mapping memory = platform::Mapping::allocate(partBytes * threads);
  return measure(threads, 4ms, [&](unsigned thread) {
    std::span part = memory.bytes().subspan(thread * partBytes, partBytes);
    std::ranges::fill(part, std::byte(1)); // Pages that were never written are all the same page.
    return Reads{part};
  });
}

} // namespace corbel::cli
