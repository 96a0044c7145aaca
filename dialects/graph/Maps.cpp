// Builders for elementwise operations.

#include "dialects/graph/Maps.h"

using namespace mlir;

namespace corbel::graph {

Value map(OpBuilder &builder, Location location, MapKind kind, ValueRange inputs) {
  return MapOp::create(builder, location, kind, inputs);
}

Value castTo(OpBuilder &builder, Location location, Value tensor, Type element) {
  if (elementTypeOf(tensor) == element)
    return tensor;
  return MapOp::create(builder, location, typeOf(tensor).with(element), MapKind::Cast, tensor);
}

void retype(Operation *op, Type element) {
  Value result = op->getResult(0);
  Type before = elementTypeOf(result);
  result.setType(typeOf(result).with(element));
  OpBuilder b(op->getNextNode());
  if (Value cast = castTo(b, op->getLoc(), result, before); cast != result)
    result.replaceAllUsesExcept(cast, cast.getDefiningOp());
}

} // namespace corbel::graph
