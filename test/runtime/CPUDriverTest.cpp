// The thread pool, and what the CPU driver finds out about the machine.

#include "runtime/drivers/cpu/Features.h"
#include "runtime/drivers/cpu/ThreadPool.h"
#include "runtime/platform/Resources.h"
#include "test/runtime/Fixtures.h"

#include <latch>
#include <map>
#include <mutex>
#include <sched.h>

namespace corbel::test {
namespace {

using runtime::ThreadPool;

/// Runs `body(first, last, scratch)` as a kernel.
template <typename Body> void launch(ThreadPool &pool, int64_t grid, Body body) {
  void *buffer = &body;
  auto kernel = [](const CorbelKernelArguments *arguments, int64_t first, int64_t last,
                   void *scratch) {
    (*static_cast<Body *>(arguments->buffers[0]))(first, last, scratch);
  };
  pool.run(kernel, {.buffers = &buffer}, grid);
}

TEST(ThreadPool, RunsEachItemOnceAndPublishesItsWrites) {
  std::mt19937 random = seededRandom();
  for (unsigned threads : {2, 3, 16}) {
    ThreadPool pool(threads, 0);
    for (int round = 0; round < 20000; ++round) {
      std::vector<int> visits(random() % (round % 10 ? 8 : 300));
      launch(pool, std::ssize(visits), [&](int64_t first, int64_t last, void *) {
        EXPECT_LT(first, last);
        for (int64_t item = first; item < last; ++item)
          ++visits[item];
      });
      ASSERT_EQ(std::ranges::count(visits, 1), std::ssize(visits));
    }
  }
}

TEST(ThreadPool, CoversGridsBeyond32Bits) {
  ThreadPool pool(3, 0);
  for (int64_t grid : {int64_t{UINT32_MAX}, int64_t{1} << 32, (int64_t{1} << 40) + 1, INT64_MAX}) {
    std::mutex mutex;
    std::map<int64_t, int64_t> ranges;
    launch(pool, grid, [&](int64_t first, int64_t last, void *) {
      std::scoped_lock lock(mutex);
      EXPECT_TRUE(ranges.emplace(first, last).second);
    });
    int64_t covered = 0;
    for (auto [first, last] : ranges)
      ASSERT_EQ(first, std::exchange(covered, last));
    EXPECT_EQ(covered, grid);
  }
}

TEST(ThreadPool, MakesOneCallOnTheCallerWhenThereIsNothingToShare) {
  for (auto [threads, grid] : {std::pair(1, 1000), {4, 1}}) {
    ThreadPool pool(threads, 0);
    std::vector<std::tuple<int64_t, int64_t, std::thread::id>> calls;
    launch(pool, grid, [&](int64_t first, int64_t last, void *) {
      calls.emplace_back(first, last, std::this_thread::get_id());
    });
    EXPECT_THAT(calls, ElementsAre(std::tuple(0, grid, std::this_thread::get_id())));
  }
}

TEST(ThreadPool, WakesEveryWorkerAndGivesEachItsOwnScratch) {
  constexpr int threads = 4;
  ThreadPool pool(threads, 5000);
  for (int round = 0; round < 20; ++round) {
    // Workers fall asleep between launches, and the caller while it waits for a slow item.
    std::this_thread::sleep_for(std::chrono::microseconds(200 * round));
    std::latch allStarted(threads);
    std::array<uintptr_t, threads> scratches{};
    launch(pool, threads, [&](int64_t first, int64_t, void *scratch) {
      scratches[first] = reinterpret_cast<uintptr_t>(scratch);
      allStarted.count_down();
      while (!allStarted.try_wait())
        std::this_thread::yield();
      std::this_thread::sleep_for(std::chrono::milliseconds(first));
    });
    std::ranges::sort(scratches);
    for (int thread = 1; thread < threads; ++thread) {
      EXPECT_GE(scratches[thread] - scratches[thread - 1], 5000U);
      EXPECT_EQ(scratches[thread] % 64, 0U);
    }
  }
}

TEST(ThreadPool, StealsFromAThreadThatIsStuck) {
  // Whoever runs a share's first chunk stalls until the share's last item is done.
  for (int64_t start : {0, 100}) {
    ThreadPool pool(2, 0);
    std::atomic<bool> lastIsDone = false;
    int64_t stalledUpTo = 0;
    launch(pool, 200, [&](int64_t first, int64_t last, void *) {
      if (last == start + 100)
        lastIsDone = true;
      if (first != start)
        return;
      stalledUpTo = last;
      while (!lastIsDone)
        std::this_thread::yield();
    });
    EXPECT_LT(stalledUpTo, start + 50);
  }
}

TEST(Features, AgreeWithTheCompilersOwnDetection) {
#define EXPECT_AGREES(name)                                                                        \
  EXPECT_EQ(runtime::hasFeature(name), __builtin_cpu_supports(name) != 0) << (name)
  EXPECT_AGREES("cmov");
  EXPECT_AGREES("sse3");
  EXPECT_AGREES("sse4.2");
  EXPECT_AGREES("popcnt");
  EXPECT_AGREES("avx");
  EXPECT_AGREES("avx2");
  EXPECT_AGREES("fma");
  EXPECT_AGREES("bmi");
  EXPECT_AGREES("bmi2");
  EXPECT_AGREES("avx512f");
  EXPECT_AGREES("avx512bw");
  EXPECT_AGREES("avx512cd");
  EXPECT_AGREES("avx512dq");
  EXPECT_AGREES("avx512vl");
  EXPECT_AGREES("avx512vnni");
  EXPECT_AGREES("avx512bf16");
#undef EXPECT_AGREES
}

TEST(Resources, FollowTheAffinityMask) {
  std::jthread([] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    EXPECT_EQ(platform::availableCPUs(), 1U);
  }).join();
}

using Cgroups = TestWithFiles;

TEST_F(Cgroups, Version2TakesTheTightestAncestor) {
  file("cgroup", "0::/pod/box:1\n");
  file("mountinfo", "1 0 0:1 / " + pathOf("fs") + " rw shared:4 - cgroup2 cgroup2 rw\n");
  file("fs/pod/box:1/cpu.max", "max 100000\n");
  file("fs/pod/box:1/memory.max", "max\n");
  EXPECT_EQ(platform::readCgroupLimits(directory).cpus, std::nullopt);
  EXPECT_EQ(platform::readCgroupLimits(directory).memoryBytes, std::nullopt);
  file("fs/cpu.max", "800000 100000\n");
  file("fs/pod/cpu.max", "250000 100000\n");
  file("fs/pod/box:1/memory.max", "4096\n");
  EXPECT_EQ(platform::readCgroupLimits(directory).cpus, 3U);
  EXPECT_EQ(platform::readCgroupLimits(directory).memoryBytes, 4096U);
}

TEST_F(Cgroups, Version1InAContainerThatSeesOnlyItsSubtree) {
  file("cgroup", "3:cpuset:/other\n2:cpu,cpuacct:/docker/1/job\n");
  file("mountinfo", "1 0 0:1 /docker/1 " + pathOf("fs") + " ro - cgroup cgroup rw,cpu,cpuacct\n");
  file("fs/cpu.cfs_quota_us", "-1\n");
  file("fs/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(platform::readCgroupLimits(directory).cpus, std::nullopt);
  file("fs/job/cpu.cfs_quota_us", "50000\n");
  file("fs/job/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(platform::readCgroupLimits(directory).cpus, 1U);
}

} // namespace
} // namespace corbel::test
