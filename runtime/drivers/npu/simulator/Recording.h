// What a simulation measures.

#pragma once

#include "runtime/drivers/npu/Instructions.h"
#include "runtime/drivers/npu/Machine.h"
#include "runtime/drivers/npu/simulator/Bandwidth.h"

#include <map>

namespace corbel::npu {

/// One step of a plan, summed over the times that it is taken and over the tiles.
struct StepRecord {
  /// From the end of the step before it. `stalled` of them pass before its weights are on the chip.
  Cycles cycles = 0, stalled = 0;
  /// By Engine: the cycles in which it takes in work. For the array, loading weights is not that.
  std::array<Cycles, engineCount> busy = {};
  /// In which an array loads weights, takes in rows or drains.
  Cycles arrayCycles = 0;
  /// By ArrayType, with any padding that the program multiplies.
  std::array<int64_t, 4> multiplyAdds = {};
  /// Its staged weights count, whenever they move.
  int64_t dramReadBytes = 0, dramWrittenBytes = 0, sharedBytes = 0;
  bool ranOnHost = false;
};

/// A stretch of time in which one engine does one kind of thing.
struct Span {
  /// As `tile`: the chip's own engines, which start launches and stage weights.
  static constexpr int32_t chip = -1;

  int32_t tile;
  Engine engine;
  const char *activity;
  uint32_t step;
  Cycles start, end;
};

struct Recording {
  /// Without values, nothing is computed or checked for races, and every index is 0.
  bool hasValues = true;
  bool hasTimeline = false;
  bool countsUsedBytes = false;

  Cycles cycles = 0;
  std::vector<StepRecord> steps;
  std::vector<Span> timeline;
  /// For each weight, input and output, by its address: the bytes of it that were used, up to its
  /// size.
  std::map<const std::byte *, int64_t> usedBytes;
};

} // namespace corbel::npu
