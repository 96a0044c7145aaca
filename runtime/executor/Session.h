// Runs a model: holds the caller's tensors, binds their shapes, and hands commands to the driver.

#pragma once

#include "runtime/executor/Binding.h"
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

  void setInput(size_t index, const corbel_tensor &tensor);
  void setOutputBuffer(size_t index, void *data, size_t capacity);
  void prepare();
  void run();
  corbel_tensor output(size_t index) const;

  size_t profileCount() const { return hasRun ? seconds.size() : 0; }
  corbel_profile_entry profile(size_t index) const;

private:
  using Bytes = std::span<const std::byte>;

  /// The memory of an input, or of an output that the caller provides.
  struct CallerMemory {
    uintptr_t begin, end;
    const Port *port;
    bool isWritten;
  };

  void checkOutputBuffers();
  std::byte *reserve(std::unique_ptr<Allocation> &allocation, uint64_t bytes);
  std::unique_ptr<Allocation> &unreadOutputBlock();
  void placeOutputs();
  void *addressOf(uint32_t buffer, std::byte *arenaStart) const;
  void buildCommands();
  [[noreturn]] void reportFault(const Fault &fault) const;

  std::shared_ptr<const Model> model;
  const Signature &signature;
  std::unique_ptr<Queue> queue;

  std::vector<std::optional<Bytes>> inputs;
  std::vector<std::vector<int64_t>> inputShapes;
  /// Null where the session owns the output.
  std::vector<std::span<std::byte>> outputBuffers;
  std::vector<CallerMemory> callerMemory;

  std::vector<int64_t> symbols;
  BindingCache bindings;
  /// Null unless the latest prepare or run succeeded.
  const Binding *binding = nullptr;
  bool hasRun = false;

  /// Shared by all bindings, and as large as the largest has needed.
  std::unique_ptr<Allocation> arena;
  /// Each holds all the outputs of a run. There are several when outputs come back as inputs.
  std::vector<std::unique_ptr<Allocation>> outputBlocks;
  std::vector<void *> outputAddresses;

  /// The buffers of all commands, one after another.
  std::vector<void *> addresses;
  std::vector<Command> commands;
  /// Empty unless profiling.
  std::vector<double> seconds;
};

} // namespace corbel::runtime
