// Writing at computed positions: a select where they make up much of the tensor, and else a
// scatter.

#include "compiler/import/Scatter.h"

#include "compiler/import/Builder.h"
#include "compiler/import/Gather.h"
#include "compiler/import/Scan.h"

using namespace mlir;
using namespace corbel::graph;

namespace corbel::importer {
namespace {

/// A select fuses with its neighbours but visits every element, so it must replace about one in
/// this many.
constexpr int64_t sparsestSelect = 8;

struct Box {
  Index start;
  Shape sizes;
};

/// The box that `map` fills, if it does so in row-major order.
std::optional<Box> asBox(IndexRef map, ShapeRef shape) {
  Box box;
  Index origin(shape.size(), 0), within, index = identityMap(shape);
  for (Expr coordinate : map) {
    box.start.push_back(coordinate.at(origin));
    within.push_back(coordinate - box.start.back());
    const auto *axis = llvm::find(index, within.back());
    if (within.back() != 0 && axis == index.end())
      return std::nullopt;
    box.sizes.push_back(within.back() == 0 ? 1 : shape[axis - index.begin()]);
  }
  llvm::erase(within, 0);
  llvm::erase(index, 0);
  return within == index ? std::optional(box) : std::nullopt;
}

Tensor replaceBox(Tensor data, const Box &box, Tensor updates, std::optional<Combiner> combiner) {
  auto place = [&](Tensor x) { return x.pad(box.start, data.shape(), numberOf(x.type(), 0)); };
  Builder &builder = data.builder();
  Tensor placed = place(updates.reshape(box.sizes));
  return where(place(builder.splat(1, builder.getI1Type(), box.sizes)),
               combiner ? map(mapKindOf(*combiner), {data, placed}) : placed, data);
}

} // namespace

Tensor scatter(Tensor data, IntegersRef axes, ArrayRef<Tensor> indices, IndexRef rest,
               Tensor updates, const ScatterOptions &options) {
  checkSameType(data, updates);
  Expr count = product(updates.shape());
  if (count == 0)
    return data;
  // Threads cannot update elements that share a byte.
  if (isPacked(data.type())) {
    Type wide = data.builder().getF32Type();
    return scatter(data.cast(wide), axes, indices, rest, updates.cast(wide), options)
        .cast(data.type());
  }
  // An index that is masked out may be anything, so none can be checked ahead.
  Coordinates at =
      options.mask ? Coordinates{Integers(axes), llvm::to_vector_of<Value>(indices), Index(rest)}
                   : coordinatesIn(data, axes, indices, rest);
  // A small tensor may be a shape, which stays known through a select.
  Expr total = product(data.shape());
  bool maySelect = isLessEqual(total, KnownValues::maxElements) == Answer::Yes ||
                   isLessEqual(sparsestSelect * count, total) != Answer::Yes;
  if (maySelect && at.indices.empty() && !options.mask && !isString(data.type()))
    if (std::optional<Box> box = asBox(at.map, updates.shape()))
      return replaceBox(data, *box, updates, options.combiner);

  Builder &builder = data.builder();
  CombinerAttr combiner;
  if (options.combiner)
    combiner = CombinerAttr::get(builder.getContext(), *options.combiner);
  return builder.make<ScatterOp>(typeOf(data), data, updates, at.indices, options.mask, at.axes,
                                 IndexRef(at.map), combiner, options.unique);
}

Tensor scatterAlong(Tensor data, int64_t axis, Tensor indices, Tensor updates,
                    const ScatterOptions &options) {
  axis = data.axis(axis);
  return scatter(data, axis, indices,
                 permute(identityMap(updates.shape()), otherAxes(axis, data.rank())), updates,
                 options);
}

Tensor positionsWhere(Tensor mask) {
  Builder &builder = mask.builder();
  Expr length = mask.withRank(1).size(0);
  if (std::optional<HostTensor> known = builder.known.constant(mask)) {
    auto positions = llvm::filter_to_vector(llvm::seq(known->size()),
                                            [&](int64_t i) { return known->integerAt(i) != 0; });
    return builder.constant<int64_t>(positions, Expr(int64_t(positions.size())),
                                     builder.getI64Type());
  }
  builder.require(INT32_MAX - length, "cannot select from more than {0} elements", INT32_MAX);
  Expr count = builder.read(mask.cast(builder.getI64Type()).sum(0), Expr::anySize, "count").front();
  // This cannot fail, but it gives the count a bound, and so the memory that depends on it.
  builder.require(length - count, "more elements are selected than there are");
  Tensor places = scan(mask.cast(builder.getI32Type()), Combiner::Sum, 0, {.exclusive = true});
  return scatterAlong(builder.iota(0, count), 0, places, positionsAlong(mask, 0),
                      {.mask = mask, .unique = true});
}

} // namespace corbel::importer
