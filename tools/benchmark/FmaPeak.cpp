// Prints the float32 operations per second that some threads reach together on multiply-adds alone,
// with the widest vectors that this CPU has.

#include <algorithm>
#include <array>
#include <barrier>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <thread>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;

/// Covers a latency of five cycles on two units, and leaves room in sixteen registers for operands.
constexpr int chainCount = 12;
/// About a fifth of a millisecond between two looks at the clock.
constexpr int stepsPerBurst = 100'000;
/// The best of several windows counts, since the first finds the cores cold.
constexpr int windowCount = 4;
constexpr std::chrono::milliseconds windowLength(20);

/// Returns the number of operations that it did.
template <int Lanes> [[gnu::always_inline]] inline double burst() {
  using Vector [[gnu::vector_size(Lanes * sizeof(float))]] = float;
  // Read from and written to volatile memory, so that nothing is folded, merged or dropped.
  volatile float opaque = 0.5f;
  Vector half = Vector{} + opaque;
  std::array<Vector, chainCount> chains;
  for (Vector &chain : chains)
    chain = Vector{} + opaque;

  for (int step = 0; step < stepsPerBurst; ++step) {
#pragma GCC unroll 12
    for (Vector &chain : chains)
      chain = chain * half + half;
  }

  for (const Vector &chain : chains)
    for (int lane = 0; lane < Lanes; ++lane)
      opaque = chain[lane];
  return 2.0 * Lanes * chainCount * stepsPerBurst;
}

[[gnu::target("avx512f"), clang::min_vector_width(512)]] double burstAvx512() {
  return burst<16>();
}
[[gnu::target("avx2,fma")]] double burstAvx2() { return burst<8>(); }

double widestBurst() {
  if (__builtin_cpu_supports("avx512f"))
    return burstAvx512();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    return burstAvx2();
  return burst<4>();
}

double measureRate() {
  Clock::time_point start = Clock::now();
  double operations = 0;
  while (Clock::now() - start < windowLength)
    operations += widestBurst();
  return operations / std::chrono::duration<double>(Clock::now() - start).count();
}

} // namespace

int main(int argc, char **argv) {
  long threadCount = argc == 2 ? std::strtol(argv[1], nullptr, 10) : 0;
  if (threadCount < 1 || threadCount > 1024) {
    std::fputs("usage: corbel-fma-peak THREADS\n", stderr);
    return 2;
  }

  std::vector<double> rates(threadCount);
  double best = 0;
  // Threads are measured over the same window, for two of them may share a core.
  std::barrier windowEnd(threadCount, [&]() noexcept {
    best = std::max(best, std::reduce(rates.begin(), rates.end()));
  });
  std::vector<std::jthread> threads;
  threads.reserve(threadCount);
  for (double &rate : rates)
    threads.emplace_back([&] {
      for (int window = 0; window < windowCount; ++window) {
        rate = measureRate();
        windowEnd.arrive_and_wait();
      }
    });
  threads.clear();
  std::printf("%.0f\n", best);
}
