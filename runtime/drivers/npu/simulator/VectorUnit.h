// A tile's vector unit: what Map, Reduce, Iota and Check cost, and what they give.

#pragma once

#include "runtime/drivers/npu/Machine.h"
#include "runtime/drivers/npu/simulator/Scratchpad.h"

#include <tuple>

namespace corbel::npu {

/// Results are forwarded, so the latency delays only a signal.
Occupancy scheduleVector(const Machine::Vector &unit, const Instruction &instruction,
                         const Operation &operation, Cycles now);

/// It keeps nothing between instructions, so one serves all tiles.
class VectorUnit {
public:
  /// Returns the code of a Check that fails, or 0.
  uint32_t execute(Scratchpad &memory, const Instruction &instruction, const Operation &operation);

private:
  /// Numbers are floats, or integers of any type in 64 bits.
  template <typename Number> Number *room(size_t slot, int64_t count);
  template <typename Number>
  Number *fetch(size_t slot, const Scratchpad &memory, const Matrix &matrix, Type type);

  template <typename Number>
  void map(Scratchpad &memory, const Map &map, const Operation &operation);
  template <typename Number>
  void reduce(Scratchpad &memory, const Reduce &reduce, const Operation &operation);
  template <typename Number>
  void fetchTruths(const Scratchpad &memory, const Matrix &matrix, Number *truths);

  /// One for each source, and one for a condition in its own type.
  template <typename Number> using Slots = std::array<std::vector<Number>, 4>;
  std::tuple<Slots<float>, Slots<int64_t>> slots;
};

} // namespace corbel::npu
