// The Scatter family: writing at positions that come from a tensor.

#include "compiler/import/ElementTypes.h"
#include "compiler/import/Gather.h"
#include "compiler/import/Registry.h"
#include "compiler/import/Scatter.h"

namespace corbel::importer {
namespace {

using graph::Combiner;

/// Where a node's updates go.
struct Places {
  Integers axes;
  llvm::SmallVector<Tensor> indices;
  Index rest;

  Tensor add(Tensor data, Tensor updates) const {
    return scatter(data, axes, indices, rest, updates, {Combiner::Sum});
  }
  Tensor read(Tensor data, ShapeRef shape) const {
    return axes.empty() ? data.broadcastTo(shape) : gather(data, axes, indices, rest);
  }
};

/// The mean of each element and its updates. A sum may overflow where the mean does not, but a sum
/// of quotients cannot.
Tensor scatterMean(Tensor data, const Places &places, Tensor updates) {
  Builder &builder = data.builder();
  checkSameType(data, updates);
  mlir::Type type = data.type();
  auto widen = [&](Tensor x) {
    return x.isFloat() || type.isInteger(64) ? x.widen() : x.cast(builder.getI64Type());
  };
  Tensor x = widen(data), u = widen(updates);
  Tensor counts = places.add(builder.iota(1, x.shape()), builder.iota(1, u.shape())).cast(x.type());
  Tensor shares = places.read(counts, u.shape());
  Tensor quotients = places.add(x / counts, u / shares);
  if (x.isFloat()) {
    Tensor sum = places.add(x, u);
    return where(abs(sum) < HUGE_VAL, sum / counts, quotients).cast(type);
  }
  // Division truncates, but the mean is rounded down.
  Tensor left = places.add(x % counts, u % shares);
  return (quotients + left / counts - (left % counts < 0).cast(x.type())).cast(type);
}

Tensor reduceInto(Node &node, Tensor data, const Places &places, Tensor updates) {
  llvm::StringRef name = node.choice("reduction", {"none", "add", "mul", "min", "max", "mean"});
  bool isBoolean = data.type().isInteger(1);
  check(name == "none" || !(graph::isString(data.type()) || (isBoolean && name == "mean")),
        "the reduction \"{0}\" is not defined for {1}", name, nameOf(data.type()));
  if (name == "mean")
    return scatterMean(data, places, updates);
  auto combiner = llvm::StringSwitch<std::optional<Combiner>>(name)
                      .Case("add", isBoolean ? Combiner::Max : Combiner::Sum)
                      .Case("mul", Combiner::Product)
                      .Case("min", Combiner::Min)
                      .Case("max", Combiner::Max)
                      .Default(std::nullopt);
  return scatter(data, places.axes, places.indices, places.rest, updates, {combiner});
}

Tensor scatterElements(Node &node) {
  Tensor data = node.input(0), indices = node.input(1).withRank(data.rank());
  int64_t axis = data.axis(node.integer("axis", 0));
  Integers others = otherAxes(axis, data.rank());
  requireCovers(data, indices, others);
  return reduceInto(node, data, {{axis}, {indices}, permute(identityMap(indices.shape()), others)},
                    node.input(2).conformTo(indices.shape()));
}

Tensor scatterND(Node &node) {
  Tensor data = node.input(0), indices = node.input(1).withRankAtLeast(1), updates = node.input(2);
  int64_t leading = indices.rank() - 1, count = leading + data.rank() - updates.rank();
  const char *mismatch = "indices of {0} and updates of {1} do not fit data of {2}";
  check(count >= 0 && count <= data.rank(), mismatch, indices, updates, data);
  node.builder.unify(indices.size(-1), count, mismatch, indices, updates, data);

  Shape shape(indices.shape().drop_back());
  llvm::append_range(shape, data.shape().drop_front(count));
  Places places{llvm::to_vector(llvm::seq(count)), columnsOf(indices, count, shape),
                Index(llvm::drop_begin(identityMap(shape), leading))};
  return reduceInto(node, data, places, updates.conformTo(shape));
}

Tensor tensorScatter(Node &node) {
  Builder &builder = node.builder;
  Tensor cache = node.input(0), update = node.input(1).withRank(cache.rank());
  int64_t axis = cache.axis(node.integer("axis", -2));
  check(axis != 0, "`axis` may not be that of the batch");
  Shape shape(cache.shape());
  shape[axis] = update.size(axis);
  builder.require(cache.size(axis) - shape[axis], "the update, {0}, is longer than the cache, {1}",
                  update, cache);
  update = update.conformTo(shape);
  Tensor positions = positionsAlong(update, axis);
  bool isCircular = node.choice("mode", {"linear", "circular"}) == "circular";
  if (Tensor starts = node.optionalInput(2)) {
    starts = starts.conformTo(cache.size(0));
    // A negative remainder counts from the end, which is the same place.
    Tensor capacity = builder.iota(cache.size(axis));
    positions = positions + (isCircular ? starts % capacity : starts).along(0, update);
    if (isCircular)
      positions = where(positions < capacity, positions, positions - capacity);
  }
  return scatterAlong(cache, axis, positions, update, {.unique = true});
}

Shape unpooledShape(Node &node, Tensor x) {
  if (node.optionalInput(2)) {
    Shape shape = node.shapeInput(2, "output_shape");
    check(int64_t(shape.size()) == x.rank(), "`output_shape` has {0} entries, not {1}",
          shape.size(), x.rank());
    return shape;
  }
  size_t count = x.rank() - 2;
  Integers kernel = node.integers("kernel_shape", count, 0),
           strides = node.integers("strides", count, 1), pads = node.integers("pads", 2 * count, 0);
  Shape shape(x.shape());
  for (auto [axis, size] : llvm::enumerate(llvm::drop_begin(shape, 2))) {
    check(kernel[axis] > 0 && strides[axis] > 0, "`kernel_shape` and `strides` must be positive");
    size = (size - 1) * strides[axis] + kernel[axis] - pads[axis] - pads[count + axis];
    node.builder.require(size, "the padding leaves axis {0} a negative size", axis + 2);
  }
  checkSize(shape, x.type());
  return shape;
}

Tensor maxUnpool(Node &node) {
  Tensor x = node.input(0).withRankAtLeast(2), indices = node.input(1).conformTo(x.shape());
  Shape shape = unpooledShape(node, x);
  return scatter(node.builder.splat(0, x.type(), product(shape)), 0, indices, {}, x).reshape(shape);
}

} // namespace

void addScattering(Registry &registry) {
  registry.add("MaxUnpool", 9, maxUnpool);
  registry.add("Scatter", 9, scatterElements);
  registry.add("ScatterElements", 11, scatterElements);
  registry.add("ScatterND", 11, scatterND);
  registry.add("TensorScatter", 24, tensorScatter);
}

} // namespace corbel::importer
