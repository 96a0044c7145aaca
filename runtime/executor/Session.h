// Runs a model: holds the caller's tensors, binds their shapes, and hands commands to the driver.

#pragma once

#include "runtime/executor/Binding.h"
#include "runtime/executor/DeviceMemory.h"
#include "runtime/executor/Model.h"

namespace corbel::runtime {

/// The methods are those of the C API, and throw where it returns a status. All that a run needs
/// is sized here or on a new shape's first run, so that a repeat allocates nothing.
class Session {
public:
  /// More than any machine has cores; a larger number is a mistake.
  static constexpr unsigned maxThreads = 1024;

  Session(std::shared_ptr<const Model> model, unsigned threads, bool profile);

  unsigned threadCount() const { return queue->threadCount(); }

  using SharedMemory = std::shared_ptr<const DeviceMemory>;

  /// With `memory`, the tensor lies at its start, and `tensor.data` is not used.
  void setInput(size_t index, const corbel_tensor &tensor, SharedMemory memory = nullptr);
  void setOutputBuffer(size_t index, void *data, size_t capacity);
  void setOutputMemory(size_t index, SharedMemory memory);
  void prepare();
  void run();
  corbel_tensor output(size_t index) const;

  size_t profileCount() const { return hasRun ? seconds.size() : 0; }
  corbel_profile_entry profile(size_t index) const;

private:
  /// Where an input or an output lies.
  struct Storage {
    /// In host memory. An input's is never written.
    std::span<std::byte> host;
    /// Or else in the caller's device memory.
    SharedMemory memory;

    bool isSet() const { return host.data() || memory; }
    uint64_t size() const { return memory ? memory->size : host.size(); }
  };

  /// An input or output as the kernels see it.
  struct DeviceTensor {
    Address address;
    /// The device's copy of host memory that it cannot reach.
    std::unique_ptr<Allocation> staging;
  };

  /// The memory of an input, or of an output that the caller provides.
  struct CallerMemory {
    uintptr_t begin, end;
    const Port *port;
    bool isWritten;
  };

  void checkDevice(const Port &port, const SharedMemory &memory) const;
  void checkOutputBuffers();
  platform::Mapping &unreadOutputBlock();
  void placeOutputs();
  Address reserve(std::unique_ptr<Allocation> &allocation, uint64_t bytes);
  void locate(DeviceTensor &tensor, const Storage &storage, std::vector<Transfer> &transfers);
  void placeOnDevice();
  void releaseDeviceMemory();
  Address addressOf(uint32_t buffer) const;
  void buildCommands();
  [[noreturn]] void reportFault(const Fault &fault) const;

  std::shared_ptr<const Model> model;
  const Signature &signature;
  std::unique_ptr<Queue> queue;

  std::vector<std::optional<Storage>> inputs;
  std::vector<std::vector<int64_t>> inputShapes;
  /// Not set where the session owns the output.
  std::vector<Storage> outputBuffers;
  std::vector<CallerMemory> callerMemory;

  std::vector<int64_t> symbols;
  BindingCache bindings;
  /// Null unless the latest prepare or run succeeded.
  const Binding *binding = nullptr;
  bool hasRun = false;

  /// Shared by all bindings. Each block is as large as the largest has needed.
  std::vector<std::unique_ptr<Allocation>> arena;
  /// Each holds all the outputs of a run. There are several when outputs come back as inputs.
  std::vector<platform::Mapping> outputBlocks;
  /// The outputs of the latest run that are in host memory.
  std::vector<std::span<std::byte>> hostOutputs;

  std::vector<DeviceTensor> deviceInputs, deviceOutputs;
  std::vector<Transfer> uploads, downloads;

  /// The buffers of all commands, one after another.
  std::vector<Address> addresses;
  std::vector<Command> commands;
  /// Empty unless profiling.
  std::vector<double> seconds;
};

} // namespace corbel::runtime
