// Runs the threads of one workgroup at a time, each on a fiber.

#pragma once

#include "test/emulator/engine/Fault.h"
#include "test/emulator/engine/GlobalMemory.h"
#include "test/emulator/engine/Intrinsics.h"
#include "test/emulator/engine/SharedMemory.h"
#include "test/emulator/engine/Traffic.h"

#include <optional>

namespace corbel::emulator {

struct Thread {
  template <typename T> T operand(unsigned offset) const {
    T value;
    std::memcpy(&value, registers->operands + offset, sizeof(T));
    return value;
  }
  template <typename T> void setResult(T value, unsigned index = 0) {
    std::memcpy(registers->results + index * sizeof(T), &value, sizeof(T));
  }

  unsigned id = 0, lane = 0;
  SharedMemory::Mark mark = 0;

  /// Where the thread last called the emulator. Null once it has ended.
  const Site *site = nullptr;
  Iteration iteration = 0;
  Registers *registers = nullptr;

  /// An asynchronous copy, which is padded with zeros from `sourceSize` to `size`.
  struct Copy {
    uint32_t destination, size, sourceSize;
    const std::byte *source;
    uint64_t group;
  };
  /// Those in flight, oldest first.
  std::vector<Copy> copies;
  uint64_t committedGroups = 0;

  /// Both are null unless the thread has started and not ended.
  void *fiber = nullptr;
  std::byte *stack = nullptr;
};

/// A Fault, with the place where it happened.
struct ThreadFault {
  std::string message;
  unsigned thread;
  const Site *site;
};

/// A thread runs until it needs others: its wave for a shuffle or a matrix instruction, or the
/// workgroup at a barrier. Each wave runs all the way to the next barrier before another starts.
/// Only one Workgroup may run at a time in a process.
class Workgroup {
public:
  using Entry = void (*)(const std::byte *arguments);

  struct Setup {
    const GlobalMemory &memory;
    int device;
    const std::byte *arguments;
    unsigned threads, waveSize;
    uint32_t sharedBytes;
    /// Null unless traffic is to be counted.
    Traffic *traffic;
  };

  explicit Workgroup(const Setup &setup);
  Workgroup(const Workgroup &) = delete;
  ~Workgroup();

  /// Runs workgroup `number`, from its last thread to its first if `backwards`.
  std::optional<ThreadFault> run(Entry code, unsigned number, bool backwards);

  unsigned getId() const { return id; }
  unsigned getWaveSize() const { return setup.waveSize; }
  SharedMemory &getShared() { return shared; }

  /// Checks the alignment of an access by a thread at its current site, and counts it.
  void observe(const Thread &thread, Access access, uint64_t address, uint32_t size,
               uint32_t alignment) {
    if (address & (alignment - 1))
      reportMisaligned(access, address, size, alignment);
    if (recorder)
      record(thread, access, address, size, alignment);
  }

  std::byte *resolve(uint64_t address, uint32_t size) const {
    return setup.memory.resolve(address, size, setup.device);
  }

private:
  friend struct Fibers;

  void runWaves();
  void runWave(Lanes lanes);
  void resume(Thread &thread);
  void requireTogether(const Thread &first, Thread &other);
  void record(const Thread &thread, Access access, uint64_t address, uint32_t size,
              uint32_t alignment);
  [[noreturn]] static void reportMisaligned(Access access, uint64_t address, uint32_t size,
                                            uint32_t alignment);

  Setup setup;
  SharedMemory shared;
  std::vector<Thread> threads;
  std::optional<TrafficRecorder> recorder;

  Entry entry = nullptr;
  unsigned id = 0;
  bool isBackwards = false;
  /// The thread that runs, or that a Fault is to be blamed on.
  Thread *current = nullptr;
  void *scheduler = nullptr;
  /// Exceptions cannot unwind through a kernel, so a fiber leaves its Fault here and stops.
  std::optional<Fault> fault;
};

} // namespace corbel::emulator
