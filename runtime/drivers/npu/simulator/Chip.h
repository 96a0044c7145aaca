// One chip: runs launches on its tiles, in simulated time.
//
// An engine takes tasks as far ahead as it can, since it knows how long each lasts. Only what
// involves another is an *event*, and waits its turn in time: a signal, and the start and the end
// of a transfer. Values are computed when a task is taken, which is an order that the semaphores
// allow.

#pragma once

#include "runtime/drivers/npu/Module.h"
#include "runtime/drivers/npu/simulator/DMA.h"
#include "runtime/drivers/npu/simulator/Recording.h"
#include "runtime/drivers/npu/simulator/Sequencer.h"
#include "runtime/drivers/npu/simulator/SystolicArray.h"
#include "runtime/drivers/npu/simulator/VectorUnit.h"

#include <deque>
#include <queue>

namespace corbel::npu {

/// A launch, or a copy from its first buffer to its second.
struct Job {
  uint32_t step = 0;
  /// Null for a copy.
  const Kernel *kernel = nullptr;
  std::vector<FarBuffer> buffers;
  std::span<const int64_t> sizes;
  int64_t grid = 0;
  /// Of weights that must come from DRAM to shared SRAM before it starts.
  int64_t stagedBytes = 0;
};

class Chip {
public:
  explicit Chip(const Machine &machine);

  /// Starts on a list of jobs, with nothing staged. `stagingBytes` of shared SRAM hold the weights
  /// of those to come. The jobs and the recording must last until the next call.
  void begin(std::span<const Job> jobs, int64_t stagingBytes, Recording &recording);

  /// Takes the next job, and returns the code of a Check that failed in it, or 0. A job for the
  /// host takes no time. Throws a runtime::Error if the program overflows, races or deadlocks.
  uint32_t runNext();

  /// Idles between jobs until the recording has these cycles, as for another chip. Staging goes on.
  void waitUntil(Cycles cycles);

  /// For each buffer of the latest job, the bytes that it read or wrote.
  std::span<const int64_t> usedBytes() const { return used; }

private:
  /// An engine is an *agent*, numbered tile by tile. The chip's own two come after them.
  using Agent = uint32_t;

  struct Queue {
    /// Whether the first task is a transfer that it has come to.
    bool isTransferring = false;
    std::deque<Task> tasks;
    /// When each of the latest tasks left, which made room for another.
    std::deque<Cycles> departures;
    /// When it can take a task, and when all that it has taken is complete.
    Cycles free = 0, done = 0;
    /// Of the transfer under way.
    Cycles latency = 0;
    /// The position in the timeline of its latest span.
    std::optional<size_t> span;
  };

  /// All that a signal, and those before it, come after. A semaphore is a list of these.
  using Post = RaceDetector::Clock;

  struct Tile {
    Scratchpad scratchpad;
    SystolicArray array;
    Sequencer sequencer;
    std::array<std::vector<Post>, semaphoreCount> semaphores;
  };

  struct Event {
    static constexpr int transfer = -1;

    Cycles time;
    /// Keeps events of one time in the order in which they were made.
    uint64_t serial;
    Agent agent;
    /// The semaphore to signal, or `transfer` to start the one at the head of the queue.
    int semaphore;
    RaceDetector::Clock clock;

    bool operator<(const Event &other) const {
      return std::tie(time, serial) > std::tie(other.time, other.serial);
    }
  };

  enum Resource : uint32_t { DRAM, Shared, FirstOfTiles };
  enum TileResource : uint32_t { PortIn, PortOut, FirstEngine, PerTile = FirstEngine + 2 };

  // Chip.cpp: jobs and events.
  void step();
  void passUntil(Cycles time);
  void stage();
  void copy();
  void launch();
  void record(Agent agent, const char *activity, Cycles start, Cycles end);

  std::array<Bandwidth::Demand, 2> memoryDemands(int64_t dramBytes, int64_t sharedBytes) const;
  Cycles memoryLatency(int64_t dramBytes) const;

  // Engines.cpp: tasks.
  void advance(uint32_t tile);
  bool fill(uint32_t tile);
  bool take(Agent agent);
  static void leave(Queue &queue, Cycles time);
  void post(Event event);
  Occupancy operate(Agent agent, const Task &task);
  void arrive(Agent agent);
  void startTransfer(std::span<const Agent> members);
  void endTransfer(Agent owner);

  // Diagnosis.cpp: messages.
  [[noreturn]] void fail(const std::string &problem) const;
  std::string describe(Agent agent, uint32_t instruction) const;
  std::string describe(const RaceDetector::Race &race) const;
  void checkForDeadlock() const;

  const Job &job() const { return jobs[current]; }
  StepRecord &stepRecord() const { return recording->steps[job().step]; }
  const Instruction &instructionOf(const Task &task) const {
    return job().kernel->program[task.instruction];
  }
  static Engine engineOf(Agent agent) { return static_cast<Engine>(agent % engineCount); }
  Tile &tileOf(Agent agent) { return tiles[agent / engineCount]; }

  const Machine &machine;
  const Agent stager, copier;
  std::vector<Tile> tiles;
  std::vector<Queue> queues;
  VectorUnit vectorUnit;
  RaceDetector races;
  Bandwidth bandwidth;
  std::priority_queue<Event> events;
  uint64_t serial = 0;
  Cycles now = 0;

  std::span<const Job> jobs;
  size_t current = 0;
  Recording *recording = nullptr;
  /// The recording's cycles at this chip's cycle 0.
  Cycles origin = 0;
  uint32_t fault = 0;
  std::vector<int64_t> used;
  /// The instruction in hand, for a message.
  std::pair<Agent, uint32_t> site;

  /// The engines that have come to each multicast, by its group and Engine.
  std::map<std::pair<uint64_t, Engine>, std::vector<Agent>> gatherings;
  /// For each owner of a transfer, who takes part.
  std::vector<std::vector<Agent>> parties;
  size_t transfersUnderWay = 0;
  std::vector<Bandwidth::Demand> demands;

  /// When the weights of each job arrive, for the jobs whose weights have left DRAM.
  std::vector<Cycles> arrivals;
  int64_t stagingRoom = 0;
  std::optional<Cycles> stagingSince;
};

} // namespace corbel::npu
