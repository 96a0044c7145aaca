// Carries out a transfer, and counts what it asks of the memories.

#pragma once

#include "runtime/drivers/npu/simulator/Scratchpad.h"

#include <span>

namespace corbel::npu {

/// A buffer of a launch.
struct FarBuffer {
  std::span<std::byte> bytes;
  /// So many of its first bytes are in shared SRAM, and the rest in DRAM.
  int64_t onChipBytes = 0;
  bool isReadOnly = false;
};

struct Traffic {
  /// Stretches that are contiguous on both sides. An engine starts one in a cycle.
  int64_t runs = 0;
  /// Through the engine, with padding; and of those, to or from the far side.
  int64_t nearBytes = 0, farBytes = 0;
  /// DRAM's are whole bursts.
  int64_t sharedBytes = 0, dramBytes = 0;
  /// The same for transfers that name the same far elements.
  uint64_t fingerprint = 0;
};

/// A transfer on one tile.
struct Mover {
  const Transfer &transfer;
  const Box &box;
  Scratchpad &scratchpad;
  /// Null if the far side is the scratchpad.
  const FarBuffer *buffer;
  int64_t burstBytes;
  /// Null if only time is simulated. Then no data moves, and every index is 0.
  RaceDetector *races;
  RaceDetector::Access access;
};

Traffic perform(const Mover &mover);

} // namespace corbel::npu
