// Decides which operations share a kernel.

#pragma once

#include "compiler/constants/Weights.h"

namespace corbel {

/// The operations of one kernel, in order. The last is the root, whose result the kernel stores.
/// Views, splats and iotas cost nothing, and may stand in many groups.
using Group = llvm::SmallVector<mlir::Operation *>;

/// Groups everything that the block's results need, other than weights, in the order of the roots.
/// Unless `fuse` is set, each operation is alone.
llvm::SmallVector<Group> formGroups(mlir::Block &block, const Weights &weights, bool fuse);

} // namespace corbel
