// Tensors with arithmetic: checks, broadcasting and views.

#include "compiler/import/Tensor.h"

#include "compiler/import/Builder.h"
#include "compiler/import/ElementTypes.h"
#include "dialects/graph/Views.h"
#include "dialects/symbolic/Syntax.h"

using namespace mlir;
using namespace corbel::graph;

namespace corbel::importer {
namespace {

/// Makes sure that `from` is `to` or 1. `a` and `b` are the shapes to blame.
void requireBroadcasts(Builder &builder, Expr from, Expr to, ShapeRef a, ShapeRef b) {
  if (from == to || from == 1)
    return;
  std::string cause =
      llvm::formatv("shapes {0} and {1} do not broadcast", toString(a), toString(b));
  auto distance = [&](Expr other) { return max(from - other, other - from); };
  if (isLessEqual(min(to, 2), from) == Answer::Yes && to != 0)
    builder.unify(from, to, "{0}", cause);
  else
    builder.require(-min(distance(to), distance(1)), "{0}", cause);
}

/// Broadcasts to a shape that is known to be compatible.
Tensor expand(Tensor x, ShapeRef shape) {
  return {x.builder(), graph::broadcastTo(x.builder(), x.builder().location, x, shape)};
}

Shape joined(ShapeRef front, ShapeRef back) {
  Shape shape(front);
  llvm::append_range(shape, back);
  return shape;
}

} // namespace

raw_ostream &operator<<(raw_ostream &os, Tensor tensor) { return os << toString(tensor.shape()); }

int64_t normalizeAxis(int64_t axis, int64_t rank) {
  check(axis >= -rank && axis < rank, "axis {0} is out of range for {1} dimensions", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Integers normalizeAxes(IntegersRef axes, int64_t rank) {
  Integers result = llvm::map_to_vector(axes, [&](int64_t a) { return normalizeAxis(a, rank); });
  llvm::sort(result);
  check(llvm::adjacent_find(result) == result.end(), "an axis is named twice");
  return result;
}

int64_t Tensor::axis(int64_t axis) const { return normalizeAxis(axis, rank()); }

Integers Tensor::axesFrom(int64_t first) const {
  return llvm::to_vector(llvm::seq(first == rank() ? first : axis(first), rank()));
}

Tensor Tensor::withRank(int64_t rank) const {
  check(this->rank() == rank, "expected {0} dimensions, got {1}", rank, *this);
  return *this;
}

Tensor Tensor::withRankAtLeast(int64_t rank) const {
  check(this->rank() >= rank, "expected at least {0} dimensions, got {1}", rank, *this);
  return *this;
}

Tensor Tensor::cast(Type type) const {
  if (type == this->type())
    return *this;
  return owner->make<MapOp>(typeOf(handle).with(type), MapKind::Cast, ValueRange{handle});
}

Tensor Tensor::bitcast(Type type) const {
  if (storedBits(type) != storedBits(this->type()))
    fail("{0} and {1} differ in size", nameOf(this->type()), nameOf(type));
  return owner->make<MapOp>(typeOf(handle).with(type), MapKind::Bitcast, ValueRange{handle});
}

Tensor Tensor::widen() const {
  return isFloat() && storedBits(type()) < 32 ? cast(owner->getF32Type()) : *this;
}

Tensor Tensor::real() const {
  if (isFloat())
    return widen();
  return cast(type().getIntOrFloatBitWidth() <= 16 ? owner->getF32Type() : owner->getF64Type());
}

Tensor Tensor::view(ShapeRef shape, IndexRef map) const {
  return {*owner, graph::view(*owner, owner->location, handle, shape, map)};
}

Tensor Tensor::reshape(ShapeRef shape) const {
  if (shape == this->shape())
    return *this;
  return {*owner, graph::reshape(*owner, owner->location, handle, shape)};
}

Tensor Tensor::split(int64_t axis, ShapeRef sizes) const {
  axis = this->axis(axis);
  owner->unify(size(axis), product(sizes), "cannot divide axis {0} of {1} into {2}", axis, *this,
               toString(sizes));
  Shape result = joined(joined(shape().take_front(axis), sizes), shape().drop_front(axis + 1));
  Index map = identityMap(result);
  map[axis] = linearize(IndexRef(map).slice(axis, sizes.size()), sizes);
  map.erase(map.begin() + axis + 1, map.begin() + axis + sizes.size());
  return view(result, map);
}

Tensor Tensor::merge(int64_t first, int64_t count) const {
  first = axis(first);
  return reshape(joined(joined(shape().take_front(first), product(shape().slice(first, count))),
                        shape().drop_front(first + count)));
}

Tensor Tensor::transpose(IntegersRef order) const {
  return {*owner, graph::transpose(*owner, owner->location, handle, order)};
}

Tensor Tensor::moveAxis(int64_t from, int64_t to) const {
  Integers order = otherAxes(axis(from), rank());
  order.insert(order.begin() + axis(to), axis(from));
  return transpose(order);
}

Tensor Tensor::slice(int64_t axis, Expr start, Expr size, Expr step) const {
  return {*owner,
          graph::slice(*owner, owner->location, handle, this->axis(axis), start, size, step)};
}

Tensor Tensor::unsqueeze(IntegersRef axes) const {
  Shape result = corbel::interleave(axes, Shape(axes.size(), 1), shape());
  return {*owner, broadcastAlong(*owner, owner->location, handle, result, axes)};
}

Tensor Tensor::along(int64_t axis, Tensor other) const {
  int64_t room = other.rank() - other.axis(axis);
  check(rank() <= room, "{0} does not fit {1} from axis {2}", *this, other, axis);
  return unsqueeze(llvm::to_vector(llvm::seq(rank(), room)));
}

Tensor Tensor::broadcastTo(ShapeRef shape) const {
  if (rank() > int64_t(shape.size()))
    fail("{0} does not broadcast to {1}", *this, toString(shape));
  for (auto [from, to] : llvm::zip_equal(this->shape(), shape.take_back(rank())))
    requireBroadcasts(*owner, from, to, this->shape(), shape);
  return expand(*this, shape);
}

Tensor Tensor::conformTo(ShapeRef shape) const {
  if (shape == this->shape())
    return *this;
  std::string cause = llvm::formatv("expected the shape {0}, got {1}", toString(shape), *this);
  check(rank() == int64_t(shape.size()), "{0}", cause);
  for (auto [from, to] : llvm::zip_equal(this->shape(), shape))
    owner->unify(from, to, "{0}", cause);
  return view(shape, identityMap(shape));
}

Tensor Tensor::pad(IndexRef low, ShapeRef shape, TypedAttr fill) const {
  return owner->make<PadOp>(withShape(shape), handle, low, fill);
}

Tensor Tensor::resize(int64_t axis, Expr size, double fill) const {
  Shape resized(shape());
  resized[this->axis(axis)] = size;
  return pad(Index(rank(), 0), resized, graph::numberOf(type(), fill));
}

Tensor Tensor::reduce(Combiner combiner, IntegersRef axes) const {
  return owner->make<ReduceOp>(combiner, handle, axes).unsqueeze(axes);
}

Tensor Tensor::mean(IntegersRef axes) const {
  Tensor total = owner->make<ReduceOp>(Combiner::Sum, widen(), axes);
  Tensor count = owner->iota(product(permute(shape(), axes)));
  return (total / count.cast(total.type())).cast(type()).unsqueeze(axes);
}

void checkSameType(Tensor a, Tensor b) {
  if (a.type() != b.type())
    fail("operands differ in type: {0} and {1}", nameOf(a.type()), nameOf(b.type()));
}

Shape broadcastShapes(Builder &builder, ShapeRef a, ShapeRef b) {
  Shape shape(a.size() >= b.size() ? a : b);
  for (auto [size, x, y] : llvm::zip(llvm::reverse(shape), llvm::reverse(a), llvm::reverse(b))) {
    size = broadcast(x, y);
    requireBroadcasts(builder, x, size, a, b);
    requireBroadcasts(builder, y, size, a, b);
  }
  return shape;
}

Tensor map(MapKind kind, ArrayRef<Operand> operands) {
  bool isSelect = kind == MapKind::Select;
  Tensor model;
  Shape shape;
  for (auto [position, operand] : llvm::enumerate(operands)) {
    Tensor tensor = operand.tensor;
    if (!tensor)
      continue;
    shape = broadcastShapes(tensor.builder(), shape, tensor.shape());
    if (isSelect && position == 0)
      check(tensor.type().isInteger(1), "the condition is {0}, not bool", nameOf(tensor.type()));
    else if (model)
      checkSameType(model, tensor);
    else
      model = tensor;
  }
  check(!isString(model.type()) || isSelect || kind == MapKind::Eq || kind == MapKind::Ne,
        "its operands are strings, not numbers");
  SmallVector<Value> values;
  for (const Operand &operand : operands)
    values.push_back(operand.tensor ? expand(operand.tensor, shape)
                                    : model.builder().splat(operand.number, model.type(), shape));
  return model.builder().make<MapOp>(kind, values);
}

Tensor log1p(Tensor x) {
  // The factor makes up for the rounding of the sum.
  Tensor sum = 1 + x;
  return where(equal(sum, 1) | equal(x, HUGE_VAL), x, log(sum) * (x / (sum - 1)));
}

Tensor softmax(Tensor x, IntegersRef axes) {
  return x.builder().make<SoftmaxOp>(typeOf(x), x, axes);
}

Tensor logSoftmax(Tensor x, IntegersRef axes) {
  Tensor shifted = x - x.reduce(Combiner::Max, axes);
  // The 1 of a largest element stays out of the sum, in which it would swallow the small terms.
  Tensor isLargest = equal(shifted, 0);
  Tensor ties = isLargest.cast(x.type()).sum(axes) - 1;
  return shifted - log1p(where(isLargest, 0, exp(shifted)).sum(axes) + ties);
}

Tensor saturate(Tensor x, Type type) {
  double count = std::ldexp(1, int(type.getIntOrFloatBitWidth()));
  double least = type.isUnsignedInteger() ? 0 : -count / 2;
  return clamp(x, least, std::floor(std::nextafter(least + count, 0))).cast(type);
}

Tensor concat(ArrayRef<Tensor> parts, int64_t axis) {
  Tensor first = parts.front();
  axis = first.axis(axis);
  Shape shape(first.shape());
  for (Tensor part : parts) {
    checkSameType(first, part);
    const char *mismatch = "cannot join {0} and {1} along axis {2}";
    check(part.rank() == first.rank(), mismatch, first, part, axis);
    for (int64_t other : otherAxes(axis, first.rank()))
      shape[other] =
          first.builder().unify(shape[other], part.size(other), mismatch, first, part, axis);
  }
  SmallVector<Value> values;
  for (Tensor part : parts) {
    shape[axis] = part.size(axis);
    if (shape[axis] != 0)
      values.push_back(part.conformTo(shape));
  }
  return values.empty() ? first : first.builder().make<ConcatOp>(values, axis);
}

Tensor matmul(Tensor a, Tensor b) {
  checkSameType(a.withRankAtLeast(1), b.withRankAtLeast(1));
  Builder &builder = a.builder();
  Tensor lhs = a.rank() == 1 ? a.unsqueeze(0) : a, rhs = b.rank() == 1 ? b.unsqueeze(1) : b;
  Expr depth = builder.unify(lhs.size(-1), rhs.size(-2), "inner sizes differ: {0} × {1}", a, b);
  Shape shape = broadcastShapes(builder, lhs.shape().drop_back(2), rhs.shape().drop_back(2));
  Expr rows = lhs.size(-2), columns = rhs.size(-1);
  auto matrices = [](Tensor x, ShapeRef batch, ShapeRef matrix) {
    return expand(x.conformTo(joined(x.shape().drop_back(2), matrix)), joined(batch, matrix));
  };
  lhs = matrices(lhs, shape, {rows, depth});
  rhs = product(rhs.shape().drop_back(2)) == 1
            ? matrices(rhs.reshape(rhs.shape().take_back(2)), {}, {depth, columns})
            : matrices(rhs, shape, {depth, columns});
  if (a.rank() > 1)
    shape.push_back(rows);
  if (b.rank() > 1)
    shape.push_back(columns);
  return builder.make<MatMulOp>(lhs, rhs).reshape(shape);
}

} // namespace corbel::importer
