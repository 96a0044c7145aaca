// Follows a plan: hands its segments to the driver, and takes the steps between them on the host.

#pragma once

#include "runtime/executor/Outputs.h"
#include "runtime/executor/Variables.h"
#include "runtime/host/Function.h"

namespace corbel::runtime {

struct SessionOptions {
  unsigned threads = 0;
  /// Whether to time each step, and whether to time the parts of a whole run.
  bool profile = false, timing = false;
};

class Interpreter {
public:
  /// What a session shares with its interpreter.
  struct State {
    Shapes &shapes;
    StringTable &strings;
    const Inputs &inputs;
    Outputs &outputs;
  };

  Interpreter(const Model &model, State state, SessionOptions options);
  ~Interpreter();

  unsigned threadCount() const { return queue->threadCount(); }

  Queue &deviceQueue() { return *queue; }
  void setStream(void *stream) { queue->setStream(stream); }

  /// The inputs are bound and the outputs laid out. Nothing is in flight when it throws, nor when
  /// it returns if it `waits`.
  void run(bool waits);
  void wait() { check(queue->wait()); }

  /// False once the latest run may have updated a state, which a repeat would do a second time.
  bool canRepeatRun() const { return !hasUpdatedState; }

  /// Frees the device memory that is kept from run to run.
  void releaseMemory();

  /// Where the temporaries lie from now on; null for the arena and the pool.
  void setWorkspace(SharedMemory memory);

  size_t profileCount() const { return seconds.size(); }
  corbel_profile_entry profile(size_t step) const;

  /// Of the latest run, if it was asked for. The session fills in the total and the overhead.
  std::optional<corbel_timing> timing;

private:
  /// An input or output as the kernels see it.
  struct DeviceTensor {
    Slot slot;
    /// The device's copy of host memory that it cannot reach.
    std::unique_ptr<Allocation> staging;
    /// Empty unless it is staged.
    std::span<std::byte> host;
  };

  /// What a step did in the latest run, over all the times that it was taken.
  struct Tally {
    int64_t calls = 0, workItems = 0, flops = 0, bytes = 0;
  };

  void begin();
  size_t follow(size_t block);
  void end(bool waits);

  void locate(DeviceTensor &tensor, const Storage &storage, uint64_t bytes);
  void transfer(std::span<const DeviceTensor> tensors, std::span<const Transfer> Work::*direction);
  void placeLateBuffer(uint32_t buffer, uint32_t step);
  void placeInWorkspace(uint32_t buffer);
  const Slot &slotHolding(uint32_t buffer, uint64_t bytes) const;

  void runSegment(size_t block);
  Command commandFor(const artifact::LaunchT &launch);
  Command commandFor(const artifact::CopyT &copy);
  void checkIndexRange(const artifact::LaunchT &launch, const Command &command) const;

  std::span<const std::byte> fetch(uint32_t buffer, uint64_t bytes, std::vector<std::byte> &copy);
  void read(const artifact::ReadT &read, uint32_t step);
  void collect(const artifact::CollectiveT &collective, uint32_t step);
  void move(const artifact::MoveT &move, uint32_t step);
  void call(const artifact::HostT &host, uint32_t step);
  void check(std::optional<Fault> fault) const;

  const Model &model;
  const artifact::PlanT &plan;
  Shapes &shapes;
  const Inputs &inputs;
  Outputs &outputs;

  /// For each step; empty unless profiling.
  std::vector<double> seconds;
  std::vector<Tally> tallies;

  std::unique_ptr<Queue> queue;
  Arena arena;
  Variables variables;
  /// The caller's memory that stands in for those two, and where each buffer lies in it at present.
  SharedMemory workspace;
  std::vector<Workspace::Place> places;
  /// For each buffer of the plan.
  std::vector<Slot> slots;
  std::vector<DeviceTensor> deviceInputs, deviceOutputs;
  /// For each step; null unless it calls a function.
  std::vector<std::unique_ptr<host::Call>> calls;
  bool hasUpdatedState = false;

  // The current block's working memory. Commands point into the first three, so those never grow.
  std::vector<Address> addresses;
  std::vector<uint64_t> extents;
  std::vector<int64_t> sizes;
  std::vector<Command> commands;
  std::vector<Transfer> transfers;
  std::vector<std::byte> fetched;
  std::vector<int64_t> numbers;
};

} // namespace corbel::runtime
