// Gathers along one axis, as the decoder's passes all do.

#pragma once

#include "dialects/graph/Views.h"

namespace corbel::decoder {

/// The slices of `table` along `axis` that the vector `numbers` chooses.
inline mlir::Value takeRows(mlir::OpBuilder &b, mlir::Location location, mlir::Value table,
                            int64_t axis, mlir::Value numbers) {
  Shape shape(graph::shapeOf(table));
  shape[axis] = graph::shapeOf(numbers).front();
  Index index = identityMap(shape);
  mlir::Value chosen = graph::view(b, location, numbers, shape, index[axis]);
  index.erase(index.begin() + axis);
  return graph::GatherOp::create(b, location, graph::typeOf(table).with(shape), table, chosen,
                                 llvm::ArrayRef(axis), index);
}

} // namespace corbel::decoder
