// With channels last, a group of GroupNorm is a few neighbours in every pixel, which no vector
// covers. So each channel gets statistics of its own, and a group pools those of its channels:
//
//   mean     = mean of the channels' means
//   variance = mean of (a channel's variance + (its mean - mean)²)

#include "compiler/layout/GroupNorm.h"

#include "compiler/Schedule.h"
#include "dialects/graph/Maps.h"
#include "dialects/graph/Views.h"

using namespace mlir;

namespace corbel {
namespace {

using namespace graph;

class GroupNorm {
public:
  GroupNorm(OpBuilder &b, NormalizeOp op, ArrayRef<int64_t> pixelAxes, Expr groupSize)
      : b(b), op(op), location(op.getLoc()), pixelAxes(pixelAxes), groupSize(groupSize) {}

  Value build(Value source) {
    Value x = castTo(b, location, source, computedType(elementTypeOf(source)));
    Value y = x, variances;
    if (op.getCentered()) {
      Value means = mean(x, pixelAxes), pooledMeans = mean(withGroup(means), rankOf(means));
      variances = mean(square(apply(MapKind::Sub, x, atPixels(means, x))), pixelAxes);
      Value peers = withGroup(means);
      Value offsets =
          apply(MapKind::Sub, peers,
                broadcastAlong(b, location, pooledMeans, shapeOf(peers), rankOf(means)));
      variances = apply(MapKind::Add, withGroup(variances), square(offsets));
      y = apply(MapKind::Sub, x, atPixels(pooledMeans, x));
    } else {
      variances = withGroup(mean(square(x), pixelAxes));
    }
    Value variance = mean(variances, rankOf(variances) - 1);
    variance = apply(MapKind::Add, variance,
                     splatLike(b, location, variance, op.getEpsilon().convertToDouble()));
    Value scale = apply(MapKind::Div, splatLike(b, location, variance, 1),
                        map(b, location, MapKind::Sqrt, variance));
    y = apply(MapKind::Mul, y, atPixels(scale, x));
    return castTo(b, location, y, elementTypeOf(source));
  }

private:
  Value apply(MapKind kind, Value x, Value y) { return map(b, location, kind, {x, y}); }
  Value square(Value x) { return apply(MapKind::Mul, x, x); }

  Value mean(Value x, ArrayRef<int64_t> axes) {
    Value total = ReduceOp::create(b, location, Combiner::Sum, x, axes);
    Value count = IotaOp::create(b, location, typeOf(total).with(b.getI64Type()),
                                 product(permute(shapeOf(x), axes)));
    return apply(MapKind::Div, total, castTo(b, location, count, elementTypeOf(x)));
  }

  Value atPixels(Value statistic, Value x) {
    return broadcastAlong(b, location, statistic, shapeOf(x), pixelAxes);
  }

  /// For each channel, along a new last axis, the statistics of all channels in its group.
  Value withGroup(Value statistic) {
    Shape shape(shapeOf(statistic));
    shape.push_back(groupSize);
    Index map = identityMap(shape);
    Expr member = map.pop_back_val();
    map.back() = floorDiv(map.back(), groupSize) * groupSize + member;
    return view(b, location, statistic, shape, map);
  }

  OpBuilder &b;
  NormalizeOp op;
  Location location;
  ArrayRef<int64_t> pixelAxes;
  Expr groupSize;
};

} // namespace

Value normalizeSource(OpBuilder &builder, NormalizeOp op, ViewOp view) {
  Value source = view.getSource();
  ShapeRef shape = shapeOf(source);
  std::optional<Index> undo = invertMap(view.getMap(), shape, shapeOf(view));
  if (!undo || shape.empty())
    return {};

  Index index = identityMap(shape);
  SmallVector<int64_t> kept;
  std::optional<Expr> groupSize;
  for (int64_t axis : otherAxes(op.getAxes(), rankOf(op))) {
    Expr row = (*undo)[axis], size = floorDiv(shape.back(), shapeOf(op)[axis]);
    if (row == 0)
      continue;
    if (const Expr *same = llvm::find(index, row); same != index.end()) {
      kept.push_back(same - index.begin());
    } else if (size.isConstant() && row == floorDiv(index.back(), size)) {
      kept.push_back(rankOf(source) - 1);
      groupSize = size;
    } else {
      return {};
    }
  }
  SmallVector<int64_t> axes = otherAxes(kept, rankOf(source));
  // Without pixels a row is contiguous, and suits the norm's own kernel.
  if (product(permute(shape, axes)) == 1)
    return {};
  if (groupSize)
    return GroupNorm(builder, op, axes, *groupSize).build(source);
  return NormalizeOp::create(builder, op.getLoc(), source.getType(), source, axes, op.getEpsilon(),
                             op.getCentered());
}

} // namespace corbel
