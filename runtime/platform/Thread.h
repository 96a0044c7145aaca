// Threads, and the means to put one to sleep.

#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <pthread.h>
#include <sys/types.h>

namespace corbel::platform {

/// A background thread that takes none of the process's signals.
class Thread {
public:
  /// Throws a runtime::Error if the system refuses.
  explicit Thread(std::function<void()> body);
  Thread(const Thread &) = delete;
  Thread &operator=(const Thread &) = delete;

  /// Joins, unless this is the child of a fork, where the thread does not exist.
  ~Thread();

private:
  std::function<void()> body;
  pthread_t handle{};
  pid_t process;
};

/// Sleeps, if `word` still holds `value`, until wakeAll(). It may also return for no reason.
void sleepWhileEqual(std::atomic<uint32_t> &word, uint32_t value);
void wakeAll(std::atomic<uint32_t> &word);

/// Tells the core that this is a spin loop, so that it favours its other hardware thread.
inline void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

} // namespace corbel::platform
