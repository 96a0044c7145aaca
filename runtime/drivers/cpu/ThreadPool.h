// Runs a kernel's grid on the calling thread and some workers.
//
// The grid is cut into one contiguous share per thread. Kernels prefetch for the next work item,
// and neighbouring launches touch the same rows, so each thread walks its own share in order:
//
//     share 0 (the caller)     share 1
//     [###|##|#.........]      [####|###|##|#|#|#]
//      owner →   ← thieves      done: goes on to steal from share 0
//
// A launch ends when its items are done, whoever did them. A worker that is asleep, or has lost
// its core, holds nothing up: the others take its share.

#pragma once

#include "runtime/drivers/cpu/Event.h"
#include "runtime/drivers/cpu/KernelABI.h"
#include "runtime/platform/Memory.h"

#include <memory>
#include <vector>

namespace corbel::runtime {

class ThreadPool {
public:
  /// `threads` counts the caller. Each thread gets `scratchBytes` of its own.
  ThreadPool(unsigned threads, uint64_t scratchBytes);
  ~ThreadPool();

  unsigned threadCount() const { return shares.size(); }

  /// Returns when work items [0, grid) are done. It takes one caller at a time.
  void run(CorbelKernel *kernel, const CorbelKernelArguments &arguments, int64_t grid);

  /// The same on the calling thread, for a grid that is not empty.
  void runAlone(CorbelKernel *kernel, const CorbelKernelArguments &arguments, int64_t grid) const {
    kernel(&arguments, 0, grid, scratchOf(0));
  }

private:
  /// Two cache lines, because x86 cores fetch them in pairs.
  static constexpr size_t falseSharingRange = 128;

  /// Units of work that nobody has claimed. It is one word, so that a claim is one atomic update.
  struct alignas(uint64_t) Range {
    uint32_t begin, end;
    uint32_t size() const { return end - begin; }
  };

  struct alignas(falseSharingRange) Share {
    std::atomic<Range> unclaimed;
  };

  /// A thread may read this only while it holds a claim, which keeps the launch from ending.
  struct Launch {
    CorbelKernel *kernel;
    CorbelKernelArguments arguments;
    int64_t grid;
    /// 1, unless the grid is too large for a Range.
    int64_t itemsPerUnit;
  };

  void serve(unsigned thread);
  void work(unsigned thread);
  void drain(Share &share, unsigned thread, bool isOwner);
  void *scratchOf(unsigned thread) const { return scratch.bytes().data() + thread * scratchStride; }
  void stop();

  /// Workers poll the count, and get the launch in the same cache line.
  alignas(falseSharingRange) std::atomic<uint64_t> launchCount = 0;
  Launch launch{};
  alignas(falseSharingRange) std::atomic<uint32_t> unfinishedUnits = 0;

  // From here on, nothing is written while the threads stay awake.
  alignas(falseSharingRange) Event started;
  Event finished;
  std::atomic<bool> stopping = false;
  std::vector<Share> shares;
  uint64_t scratchStride;
  platform::Mapping scratch;
  std::vector<std::unique_ptr<platform::Thread>> workers;
};

} // namespace corbel::runtime
