// Builders for the usual views.

#include "dialects/graph/Views.h"

using namespace mlir;

namespace corbel::graph {

/// The most atoms in a composed map. A shifted window partition, the largest seen, has about 100.
constexpr int64_t maxMapComplexity = 256;

static int64_t complexityOf(IndexRef map) {
  int64_t total = 0;
  for (Expr e : map)
    total += e.complexity();
  return total;
}

/// A map into `shape` that is the same for every way of writing one reshape.
static Index canonicalMap(IndexRef map, ShapeRef shape, ShapeRef result) {
  if (product(shape) == 0 || !isReshapeMap(map, shape, result))
    return Index(map);
  return delinearize(linearize(identityMap(result), result), shape);
}

bool composesWith(Value source, IndexRef map) {
  auto inner = source.getDefiningOp<ViewOp>();
  return !inner || complexityOf(applyMap(inner.getMap(), map)) <= maxMapComplexity;
}

Value view(OpBuilder &builder, Location location, Value source, ShapeRef shape, IndexRef map) {
  TensorType type = typeOf(source).with(shape);
  if (source.getType() == type && map == IndexRef(identityMap(shape)))
    return source;
  if (auto splat = source.getDefiningOp<SplatOp>())
    return SplatOp::create(builder, location, type, splat.getValue());
  if (auto iota = source.getDefiningOp<IotaOp>())
    return IotaOp::create(builder, location, type, recombine(iota.getValue().at(map)));
  if (auto inner = source.getDefiningOp<ViewOp>(); inner && composesWith(source, map))
    return view(builder, location, inner.getSource(), shape, applyMap(inner.getMap(), map));
  return builder.createOrFold<ViewOp>(location, type, source,
                                      IndexRef(canonicalMap(map, shapeOf(source), shape)));
}

Value reshape(OpBuilder &builder, Location location, Value source, ShapeRef shape) {
  Index map = delinearize(linearize(identityMap(shape), shape), shapeOf(source));
  return view(builder, location, source, shape, map);
}

Value transpose(OpBuilder &builder, Location location, Value source, ArrayRef<int64_t> order) {
  Shape shape = permute(shapeOf(source), order);
  Index map(order.size());
  for (auto [axis, index] : llvm::zip_equal(order, identityMap(shape)))
    map[axis] = index;
  return view(builder, location, source, shape, map);
}

Value broadcastTo(OpBuilder &builder, Location location, Value source, ShapeRef shape) {
  Index indices = identityMap(shape), map;
  size_t rank = rankOf(source);
  for (auto [from, to, index] :
       llvm::zip_equal(shapeOf(source), shape.take_back(rank), IndexRef(indices).take_back(rank))) {
    // `from` can differ from `to` only by being 1, so ask what it is for the other values of `to`.
    bool isWhole = from == to || isLessEqual(min(to, 2), from) == Answer::Yes;
    // Otherwise a stride of 0 or 1 keeps the map linear.
    map.push_back(isWhole ? index : index * min(max(from - 1, 0), 1));
  }
  return view(builder, location, source, shape, map);
}

Value broadcastAlong(OpBuilder &builder, Location location, Value source, ShapeRef shape,
                     ArrayRef<int64_t> axes) {
  Index map = permute(identityMap(shape), otherAxes(axes, int64_t(shape.size())));
  return view(builder, location, source, shape, map);
}

Value slice(OpBuilder &builder, Location location, Value source, int64_t axis, Expr start,
            Expr size, Expr step) {
  Shape shape(shapeOf(source));
  shape[axis] = size;
  Index map = identityMap(shape);
  map[axis] = start + step * map[axis];
  return view(builder, location, source, shape, map);
}

Value splatLike(OpBuilder &builder, Location location, Value like, double value) {
  return SplatOp::create(builder, location, like.getType(), numberOf(elementTypeOf(like), value));
}

} // namespace corbel::graph
