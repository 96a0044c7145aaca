// A `graph.blockwise` product that a target can take in integers.

#pragma once

#include "compiler/Target.h"
#include "compiler/layout/Product.h"
#include "compiler/tiling/LinearCodes.h"

namespace corbel {

struct BlockProduct {
  /// Its weights must be unsigned codes of 4 or 8 bits, whose parameters go by whole blocks.
  static std::optional<BlockProduct> match(mlir::Operation *op, const Target &target);

  Product product;
  /// Of the right operand as the operation has it.
  LinearCodes weights;
  /// With the formats in which the target multiplies.
  Workload work;
};

} // namespace corbel
