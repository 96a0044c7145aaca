// From a kernel of the tile dialect to the program that each of the machine's tiles runs.

#pragma once

#include "runtime/drivers/npu/Machine.h"
#include "runtime/drivers/npu/Module.h"

#include "dialects/tile/Tile.h"

namespace corbel::npu {

struct Lowered {
  Kernel kernel;
  /// What it needs, which may be more than a tile has.
  int64_t scratchpadBytes = 0;
};

/// The array's type for a product of operands that are stored so, if it has one.
std::optional<ArrayType> arrayTypeFor(const Machine &machine, mlir::Type lhs, mlir::Type rhs);

/// Fails, saying why, if the machine cannot run the kernel at any size.
llvm::Expected<Lowered> lower(mlir::func::FuncOp kernel, const Machine &machine);

} // namespace corbel::npu
