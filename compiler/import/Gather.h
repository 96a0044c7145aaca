// What reading and writing at computed positions share. Tensor.h declares `gather` itself.

#pragma once

#include "compiler/import/Tensor.h"

namespace corbel::importer {

/// The operands of a `graph.gather` or a `graph.scatter`.
struct Coordinates {
  Integers axes;
  llvm::SmallVector<mlir::Value> indices;
  Index map;
};

/// Takes the arguments of `gather`, and moves the indices that follow a formula into the map.
Coordinates coordinatesIn(Tensor data, IntegersRef axes, llvm::ArrayRef<Tensor> indices,
                          IndexRef rest);

/// The data's coordinates on these axes, which the indices do not choose, must exist.
void requireCovers(Tensor data, Tensor indices, IntegersRef axes);

/// The `count` entries of the tuples along the last axis, each repeated to `shape`, which starts
/// with the other axes.
llvm::SmallVector<Tensor> columnsOf(Tensor tuples, int64_t count, ShapeRef shape);

/// `data` at `indices` on `axis`, where every other coordinate is the index's own.
Tensor takeAlong(Tensor data, int64_t axis, Tensor indices);

} // namespace corbel::importer
