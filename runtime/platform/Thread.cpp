// Threads, and the means to put one to sleep.

#include "runtime/platform/Thread.h"

#include "runtime/support/Error.h"

#include <climits>
#include <csignal>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <system_error>
#include <unistd.h>

namespace corbel::platform {

Thread::Thread(std::function<void()> threadBody) : body(std::move(threadBody)), process(getpid()) {
  // The thread inherits this mask. Faults stay open, so that crash handlers and debuggers see them.
  sigset_t blocked;
  sigset_t saved;
  sigfillset(&blocked);
  for (int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGPROF})
    sigdelset(&blocked, signal);
  pthread_sigmask(SIG_SETMASK, &blocked, &saved);
  auto start = [](void *self) -> void * {
    pthread_setname_np(pthread_self(), "corbel-worker");
    static_cast<Thread *>(self)->body();
    return nullptr;
  };
  int error = pthread_create(&handle, nullptr, start, this);
  pthread_sigmask(SIG_SETMASK, &saved, nullptr);
  if (error != 0)
    throw runtime::Error(CORBEL_ERROR_RESOURCES,
                         "cannot start a thread: ", std::generic_category().message(error),
                         "; ask for fewer threads");
}

Thread::~Thread() {
  if (getpid() == process)
    pthread_join(handle, nullptr);
}

void sleepWhileEqual(std::atomic<uint32_t> &word, uint32_t value) {
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, value, nullptr, nullptr, 0);
}

void wakeAll(std::atomic<uint32_t> &word) {
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
}

} // namespace corbel::platform
