// Lets threads wait for a condition: spinning while it is likely to come soon, then asleep.

#pragma once

#include "runtime/platform/Thread.h"

#include <chrono>
#include <thread>

namespace corbel::runtime {

/// Conditions must be read and made true by sequentially consistent operations.
class Event {
public:
  template <typename Condition> void await(Condition isTrue) {
    while (!spin(isTrue)) {
      uint32_t seen = word.fetch_or(hasSleepers) | hasSleepers;
      if (!isTrue())
        platform::sleepWhileEqual(word, seen);
    }
  }

  /// Call after making a condition true. While nobody sleeps, it is one load.
  void notify() {
    uint32_t seen = word.load();
    if ((seen & hasSleepers) && word.compare_exchange_strong(seen, seen + 1))
      platform::wakeAll(word);
  }

private:
  /// Covers the usual gap between two launches. After it, a waiter offers its core to others,
  /// because the thread that it waits for may be queued on that very core.
  static constexpr std::chrono::microseconds yieldAfter{50};

  /// Covers a launch too small to share. Waking a sleeper takes about 70 µs, so after this long a
  /// gap, sleeping loses little.
  static constexpr std::chrono::microseconds sleepAfter{1000};

  /// Enough to hide the cost of reading the clock.
  static constexpr int pollsPerClockReading = 32;

  static constexpr uint32_t hasSleepers = 1;

  template <typename Condition> static bool spin(Condition isTrue) {
    if (isTrue())
      return true;
    auto start = std::chrono::steady_clock::now();
    while (true) {
      for (int poll = 0; poll < pollsPerClockReading; ++poll) {
        platform::relax();
        if (isTrue())
          return true;
      }
      auto waited = std::chrono::steady_clock::now() - start;
      if (waited > sleepAfter)
        return false;
      if (waited > yieldAfter)
        std::this_thread::yield();
    }
  }

  /// The low bit is `hasSleepers`. The rest counts wake-ups, so that none is missed.
  std::atomic<uint32_t> word = 0;
};

} // namespace corbel::runtime
