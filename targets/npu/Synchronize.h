// Gives a draft's slots their places in the scratchpad, and makes its engines wait for each other.

#pragma once

#include "targets/npu/Assembler.h"

namespace corbel::npu {

struct Program {
  std::vector<Instruction> instructions;
  /// What it needs, which may be more than a tile has.
  int64_t scratchpadBytes = 0;
  unsigned registers = 0;
};

/// What DMA loads in a loop gets `loadCopies` places, which take turns.
Program synchronize(Draft draft, int64_t loadCopies);

} // namespace corbel::npu
