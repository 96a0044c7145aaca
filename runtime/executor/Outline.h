// A plan cut into blocks, and where each of its temporaries lives.
//
//     0  launch  x → a        ┐ a segment: the device runs it unaided. `a` is local to it, and
//     1  launch  a → b, n     ┘ lies in the arena.
//     2  read    n            a block of its own, as is each step that the host takes
//     3  launch  b → y        `b` and `n` cross blocks. They are variables, with pooled memory.

#pragma once

#include "runtime/artifact/Format.h"

namespace corbel::runtime {

struct Block {
  /// Its steps are [begin, end).
  uint32_t begin, end;
  /// Whether it is a run of launches, copies and requirements. If not, it is one step.
  bool isSegment;
  /// For a jump, the block that it goes to, or the number of blocks.
  uint32_t target = 0;
  /// Whether it writes to an input, as only states allow.
  bool updatesState = false;

  /// Checked before anything is sized. No symbol changes within a block.
  std::vector<const artifact::RequirementT *> requirements;

  struct Local {
    uint32_t buffer, bytes;
    uint32_t firstStep, lastStep;
    /// Whether its size depends on data.
    bool isLate;
  };
  std::vector<Local> locals;

  /// The variables that it names, and the outputs whose sizes depend on data.
  std::vector<uint32_t> lateBuffers;
  /// The variables that are dead once a run comes here.
  std::vector<uint32_t> deaths;
};

std::vector<Block> outline(const artifact::EntryPointT &entry, const artifact::PlanT &plan);

} // namespace corbel::runtime
