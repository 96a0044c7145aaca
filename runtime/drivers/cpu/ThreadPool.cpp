// Runs a kernel's grid on the calling thread and some workers.

#include "runtime/drivers/cpu/ThreadPool.h"

#include "runtime/support/Alignment.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace corbel::runtime {

/// An owner claims this fraction of what is left of its share. Chunks shrink toward the end, where
/// balance is decided, and a thread of half the others' speed does not claim too much at first.
static constexpr uint32_t ownerDivisor = 3;

/// A thief splits what is left evenly with the owner.
static constexpr uint32_t thiefDivisor = 2;

/// Hardware prefetchers stop at a page's end, so they leave the next thread's scratch alone.
static constexpr uint64_t scratchAlignment = 4096;

ThreadPool::ThreadPool(unsigned threads, uint64_t scratchBytes)
    : shares(threads), scratchStride(alignUp(scratchBytes, scratchAlignment)),
      scratch(platform::Mapping::allocate(threads * scratchStride)) {
  workers.reserve(threads - 1);
  try {
    for (unsigned thread = 1; thread < threads; ++thread)
      workers.push_back(std::make_unique<platform::Thread>([this, thread] { serve(thread); }));
  } catch (...) {
    stop();
    throw;
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  stopping = true;
  started.notify();
  workers.clear();
}

void ThreadPool::run(CorbelKernel *kernel, const CorbelKernelArguments &arguments, int64_t grid) {
  if (grid == 0)
    return;
  if (grid == 1 || threadCount() == 1)
    return runAlone(kernel, arguments, grid);

  int64_t itemsPerUnit = (grid - 1) / UINT32_MAX + 1;
  uint64_t units = (grid - 1) / itemsPerUnit + 1;
  launch = {kernel, arguments, grid, itemsPerUnit};
  unfinishedUnits.store(units, std::memory_order_relaxed);

  // Rounding up gives the caller, who is sure to be awake, the first unit.
  uint64_t threads = threadCount();
  auto boundary = [&](uint64_t thread) {
    return static_cast<uint32_t>((units * thread + threads - 1) / threads);
  };
  for (uint64_t thread = 0; thread < threads; ++thread)
    shares[thread].unclaimed.store({boundary(thread), boundary(thread + 1)},
                                   std::memory_order_release);
  ++launchCount;
  started.notify();

  work(0);
  finished.await([&] { return unfinishedUnits.load() == 0; });
}

void ThreadPool::serve(unsigned thread) {
  uint64_t seen = 0;
  while (!stopping) {
    started.await([&] { return launchCount != seen || stopping; });
    seen = launchCount;
    work(thread);
  }
}

void ThreadPool::work(unsigned thread) {
  for (unsigned distance = 0; distance < threadCount(); ++distance) {
    drain(shares[(thread + distance) % threadCount()], thread, distance == 0);
    if (unfinishedUnits.load(std::memory_order_relaxed) == 0)
      return;
  }
}

void ThreadPool::drain(Share &share, unsigned thread, bool isOwner) {
  uint32_t done = 0;
  std::optional<uint32_t> reached; // No other launch can start while `done` is not counted.
  Range left = share.unclaimed.load(std::memory_order_relaxed);
  while (left.size() != 0) {
    uint32_t count = std::max(1U, left.size() / (isOwner ? ownerDivisor : thiefDivisor));
    uint32_t first = isOwner ? left.begin : left.end - count;
    Range rest = isOwner ? Range{first + count, left.end} : Range{left.begin, first};
    // `left` may date from an earlier launch. If it still matches, it is as good in this one.
    if (!share.unclaimed.compare_exchange_weak(left, rest, std::memory_order_acquire,
                                               std::memory_order_relaxed))
      continue;

    uint64_t end = std::min<uint64_t>(uint64_t{first + count} * launch.itemsPerUnit, launch.grid);
    CorbelKernelArguments arguments = launch.arguments;
    arguments.resumes = std::exchange(reached, first + count) == first;
    launch.kernel(&arguments, first * launch.itemsPerUnit, static_cast<int64_t>(end),
                  scratchOf(thread));
    done += count;
    left = share.unclaimed.load(std::memory_order_relaxed);
  }
  if (done != 0 && unfinishedUnits.fetch_sub(done) == done)
    finished.notify();
}

} // namespace corbel::runtime
