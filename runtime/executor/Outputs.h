// A session's outputs: the dense tensors that kernels write, as the caller's values.

#pragma once

#include "runtime/executor/Inputs.h"

namespace corbel::runtime {

/// A tensor is late if its size depends on data. It is placed when a step first names it.
class Outputs {
public:
  Outputs(const Model &model, Shapes &shapes, const Inputs &inputs);

  /// These take the index of a port.
  void setBuffer(size_t index, void *data, size_t capacity);
  void setMemory(size_t index, SharedMemory memory);
  corbel_value_info describe(size_t index) const;
  corbel_tensor get(size_t index) const;
  corbel_tensor element(size_t index, size_t position) const;

  /// The stages of a run: forget the last, work out the shapes that follow from the inputs, find
  /// memory for those tensors, and after the plan, make the results readable.
  void reset() { stage = Stage::Empty; }
  void measure();
  void place();
  void finish(const StringTable &strings);
  bool isFinished() const { return stage == Stage::Finished; }

  /// These take the index of a tensor.
  bool isLate(size_t tensor) const { return tensors[tensor].isLate; }
  const Storage &storage(size_t tensor) const { return tensors[tensor].storage; }
  uint64_t bytes(size_t tensor) const { return tensors[tensor].bytes; }
  /// Returns whether its storage is new.
  bool placeLate(size_t tensor);

private:
  enum class Stage : uint8_t { Empty, Measured, Finished };

  /// There are several when outputs come back as inputs.
  using Mappings = std::vector<platform::Mapping>;

  struct Dense {
    const Port *port = nullptr;
    bool isLate = false, isPlaced = false;
    std::vector<int64_t> dims;
    uint64_t bytes = 0;
    /// Not set where the session owns it.
    Storage given;
    Storage storage;
    Mappings lateMemory;
    std::vector<corbel_string> strings;

    /// The elements as the caller sees them.
    std::span<const std::byte> contents() const;
  };

  /// The memory of an input, or of an output that the caller provides.
  struct CallerMemory {
    uintptr_t begin, end;
    const Port *port;
    bool isWritten;
  };

  void measure(size_t tensor);
  void checkOverlap();
  void useGiven(Dense &tensor) const;
  std::span<std::byte> takeUnread(Mappings &mappings, uint64_t bytes) const;
  const Port &readyPort(size_t index, Stage needed) const;

  const Model &model;
  const PortList &ports;
  Shapes &shapes;
  const Inputs &inputs;
  Stage stage = Stage::Empty;
  std::vector<Dense> tensors;
  /// Each holds all the tensors of a run that are not late.
  Mappings memory;
  std::vector<CallerMemory> callerMemory;
};

} // namespace corbel::runtime
