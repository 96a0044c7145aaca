// Decides what lies in shared SRAM. Sizes are known only in a run, so the driver does, not the
// compiler.

#pragma once

#include "runtime/drivers/Driver.h"
#include "runtime/drivers/npu/simulator/Chip.h"

namespace corbel::npu {

struct Placement {
  /// One for each command.
  std::vector<Job> jobs;
  /// What the activations leave, for staging weights.
  int64_t stagingBytes = 0;
};

class Placer {
public:
  Placer(const Machine &machine, const Module &module, const artifact::EntryPointT &entry,
         const artifact::VariantT &variant);

  /// Temporaries that only these commands use are on the chip as far as they fit. Throws a
  /// runtime::Error if DRAM cannot hold the rest.
  Placement place(std::span<const runtime::Command> commands) const;

  /// The plan's number of each buffer of a step.
  std::span<const uint32_t> buffersOf(uint32_t step) const { return buffersByStep[step]; }

private:
  struct Life {
    uint32_t first = UINT32_MAX, last = 0;
    bool isUsedByHost = false;
  };

  int64_t placeActivations(std::vector<Job> &jobs) const;
  void stageWeights(Job &job, int64_t stagingBytes) const;

  const Machine &machine;
  const Module &module;
  const artifact::EntryPointT &entry;
  const artifact::PlanT &plan;
  std::vector<std::vector<uint32_t>> buffersByStep;
  std::vector<Life> lives;
  uint64_t weightBytes = 0;
};

} // namespace corbel::npu
