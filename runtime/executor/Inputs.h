// A session's inputs: the caller's values, as the dense tensors that kernels read.

#pragma once

#include "runtime/executor/DeviceMemory.h"
#include "runtime/executor/Model.h"
#include "runtime/executor/Shapes.h"
#include "runtime/host/StringTable.h"

namespace corbel::runtime {

using SharedMemory = std::shared_ptr<const DeviceMemory>;

/// Where a tensor of an input or an output lies.
struct Storage {
  /// In host memory. An input's is never written.
  std::span<std::byte> host;
  /// Or else in the caller's device memory.
  SharedMemory memory;

  bool isSet() const { return host.data() || memory; }
  uint64_t size() const { return memory ? memory->size : host.size(); }
};

/// Throws unless the port can lie in `memory`, which may be null.
void checkMemory(const Model &model, const Port &port, const SharedMemory &memory);

/// A tensor of numbers is read in place. Sequences and strings are copied when they are set.
class Inputs {
public:
  explicit Inputs(const Model &model);

  /// These take the index of a port. With `memory`, `tensor.data` is not used.
  void set(size_t index, const corbel_tensor &tensor, SharedMemory memory = nullptr);
  void setSequence(size_t index, std::span<const corbel_tensor> elements);
  void setNone(size_t index);

  /// The memory of the state at `index`. Throws unless it has that many bytes.
  DeviceMemory &state(size_t index, uint64_t bytes) const;

  /// Binds the symbols, and throws unless the model can take these inputs.
  void bind(Shapes &shapes);

  /// Replaces each string by its number.
  void intern(StringTable &strings);

  /// These take the index of a tensor, and need bind().
  const Storage &storage(size_t tensor) const { return tensors[tensor].storage; }
  uint64_t bytes(size_t tensor) const { return tensors[tensor].bytes; }

  bool anyLiesIn(std::span<const std::byte> range) const;

private:
  struct Dense {
    Storage storage;
    std::vector<int64_t> dims;
    uint64_t bytes = 0;
    std::vector<std::byte> owned;

    /// Gives it zeros of its own, for its dimensions.
    std::span<std::byte> allocate(const Port &port, corbel_type type);
  };

  struct Value {
    enum class State : uint8_t { Missing, None, Set } state = State::Missing;
    /// Its strings, one after another, and where each ends.
    std::string text;
    std::vector<size_t> ends;
  };

  void createState(const Port &port);
  const Port &reset(size_t index);
  void copyStrings(size_t index, const corbel_tensor &tensor);
  void bindSymbols(Shapes &shapes) const;

  const Model &model;
  const PortList &ports;
  /// For each port, and for each tensor.
  std::vector<Value> values;
  std::vector<Dense> tensors;
  std::vector<std::shared_ptr<DeviceMemory>> states;
};

} // namespace corbel::runtime
