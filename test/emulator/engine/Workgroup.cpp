// The scheduler of a workgroup's fibers, and the hooks through which they return to it.

#include "test/emulator/engine/Workgroup.h"

#include <boost/context/detail/fcontext.hpp>
#include <sys/mman.h>

#include <algorithm>
#include <utility>

namespace corbel::emulator {

// Boost's fiber class unwinds a fiber that is dropped, which generated code does not allow.
using boost::context::detail::jump_fcontext;
using boost::context::detail::make_fcontext;
using boost::context::detail::transfer_t;

namespace {

/// Hands out the stack that was last returned, so threads that never wait all share one.
class Stacks {
public:
  /// Unoptimised code has a slot for every value. Just under a huge page, so as not to get one.
  static constexpr size_t size = (2 << 20) - (64 << 10);

  /// Returns the top of a stack.
  std::byte *take() {
    if (idle.empty())
      return create();
    std::byte *top = idle.back();
    idle.pop_back();
    return top;
  }
  void giveBack(std::byte *top) { idle.push_back(top); }

private:
  std::byte *create() {
    constexpr size_t page = 4096, cacheLine = 64;
    void *bottom = mmap(nullptr, size + 2 * page, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bottom == MAP_FAILED || mprotect(bottom, page, PROT_NONE) != 0)
      throw Fault("the host has no memory for a thread's stack");
    // Staggered, or the same variable of all lanes would fall into one set of the cache.
    size_t stagger = created++ * 5 * cacheLine % (page / 2);
    return static_cast<std::byte *>(bottom) + size + 2 * page - stagger;
  }

  std::vector<std::byte *> idle;
  size_t created = 0;
};

Stacks &stacks = *new Stacks;
Workgroup *running = nullptr;

} // namespace

/// What runs on a fiber.
struct Fibers {
  static void yield() { running->scheduler = jump_fcontext(running->scheduler, nullptr).fctx; }

  static void start(transfer_t from) {
    running->scheduler = from.fctx;
    running->entry(running->setup.arguments);
    running->current->site = nullptr;
    yield();
  }

  template <typename Action> static void *enter(const Site *site, Iteration iteration, Action act) {
    Workgroup &group = *running;
    Thread &thread = *group.current;
    thread.site = site;
    thread.iteration = iteration;
    try {
      return act(group, thread);
    } catch (const Fault &fault) {
      group.fault = fault;
    }
    yield();
    return nullptr;
  }

  template <Access Kind> static void *global(const Site *site, Iteration iteration, uint64_t at) {
    return enter(site, iteration, [&](Workgroup &group, Thread &thread) {
      group.observe(thread, Kind, at, site->size, site->alignment);
      return group.resolve(at, site->size);
    });
  }

  template <bool IsWrite> static void *shared(const Site *site, Iteration iteration, uint32_t at) {
    return enter(site, iteration, [&](Workgroup &group, Thread &thread) {
      group.observe(thread, Access::Shared, at, site->size, site->alignment);
      return IsWrite ? group.shared.write(at, site->size, thread.mark)
                     : group.shared.read(at, site->size, thread.mark);
    });
  }
};

void *hooks::loadGlobal(const Site *site, Iteration iteration, uint64_t address) {
  return Fibers::global<Access::GlobalLoad>(site, iteration, address);
}

void *hooks::storeGlobal(const Site *site, Iteration iteration, uint64_t address) {
  return Fibers::global<Access::GlobalStore>(site, iteration, address);
}

void *hooks::loadShared(const Site *site, Iteration iteration, uint64_t address) {
  return Fibers::shared<false>(site, iteration, address);
}

void *hooks::storeShared(const Site *site, Iteration iteration, uint64_t address) {
  return Fibers::shared<true>(site, iteration, address);
}

void hooks::callIntrinsic(const Site *site, Iteration iteration, Registers *registers) {
  Fibers::enter(site, iteration, [&](Workgroup &group, Thread &thread) {
    thread.registers = registers;
    if (site->intrinsic->scope == Scope::Thread)
      site->intrinsic->run(group, {&thread, 1});
    else
      Fibers::yield();
    return nullptr;
  });
}

void hooks::reachUnreachable(const Site *site, Iteration iteration) {
  Fibers::enter(site, iteration, [](Workgroup &, Thread &) -> void * {
    throw Fault("reached code that the optimiser took to be unreachable");
  });
}

Workgroup::Workgroup(const Setup &setup)
    : setup(setup), shared(setup.sharedBytes), threads(setup.threads) {
  for (unsigned i = 0; i < setup.threads; ++i) {
    threads[i].id = i;
    threads[i].lane = i % setup.waveSize;
    threads[i].mark = SharedMemory::markOf(i);
  }
  if (setup.traffic)
    recorder.emplace(*setup.traffic);
}

Workgroup::~Workgroup() {
  for (Thread &thread : threads)
    if (thread.stack)
      stacks.giveBack(thread.stack);
}

std::optional<ThreadFault> Workgroup::run(Entry code, unsigned number, bool backwards) {
  running = this;
  entry = code;
  id = number;
  isBackwards = backwards;
  shared.reset();
  try {
    while (true) {
      runWaves();
      for (Thread &thread : threads)
        requireTogether(threads.front(), thread);
      if (!threads.front().site)
        return std::nullopt;
      shared.passBarrier();
    }
  } catch (const Fault &caught) {
    return ThreadFault{caught.what(), current->id, current->site};
  }
}

void Workgroup::runWaves() {
  size_t waves = (threads.size() + setup.waveSize - 1) / setup.waveSize;
  for (size_t i = 0; i < waves; ++i) {
    size_t first = (isBackwards ? waves - 1 - i : i) * setup.waveSize;
    runWave({&threads[first], std::min<size_t>(setup.waveSize, threads.size() - first)});
    if (recorder)
      recorder->flush();
  }
}

void Workgroup::runWave(Lanes lanes) {
  while (true) {
    for (size_t i = 0; i < lanes.size(); ++i)
      resume(lanes[isBackwards ? lanes.size() - 1 - i : i]);
    for (Thread &thread : lanes)
      requireTogether(lanes.front(), thread);
    const Site *site = lanes.front().site;
    if (!site || site->intrinsic->scope == Scope::Workgroup)
      return;
    current = &lanes.front();
    site->intrinsic->run(*this, lanes);
  }
}

void Workgroup::resume(Thread &thread) {
  current = &thread;
  if (!thread.fiber) {
    thread.stack = stacks.take();
    thread.fiber = make_fcontext(thread.stack, Stacks::size, Fibers::start);
    thread.copies.clear();
  }
  thread.fiber = jump_fcontext(thread.fiber, nullptr).fctx;
  if (fault)
    throw Fault(fault->what());
  if (!thread.site) {
    stacks.giveBack(std::exchange(thread.stack, nullptr));
    thread.fiber = nullptr;
  }
}

void Workgroup::requireTogether(const Thread &first, Thread &other) {
  if (first.site == other.site)
    return;
  current = other.site ? &other : &threads[first.id];
  const Thread &absent = other.site ? first : other;
  bool isBarrier = current->site->intrinsic->scope == Scope::Workgroup;
  throw Fault("divergent ", isBarrier ? "barrier" : "wave operation", ": thread ", absent.id,
              absent.site ? " waits at another instruction" : " has ended");
}

void Workgroup::record(const Thread &thread, Access access, uint64_t address, uint32_t size,
                       uint32_t alignment) {
  constexpr uint32_t widestInstruction = 16;
  recorder->record(*thread.site, thread.iteration, access, thread.lane, address, size,
                   std::min(alignment, widestInstruction));
}

void Workgroup::reportMisaligned(Access access, uint64_t address, uint32_t size,
                                 uint32_t alignment) {
  throw Fault("misaligned: ", size, " bytes of ", access == Access::Shared ? "shared" : "global",
              " memory at ", address % alignment, " past a multiple of ", alignment);
}

} // namespace corbel::emulator
