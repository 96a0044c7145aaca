// Operators that rearrange or repeat all of a tensor.

#include "compiler/import/ElementTypes.h"
#include "compiler/import/Registry.h"
#include "compiler/import/operators/GivenAxes.h"
#include "dialects/symbolic/Syntax.h"

namespace corbel::importer {
namespace {

/// The entries of `shape`. Where one comes from data, the run resolves its 0 or -1.
Shape requestedShape(const Node &node) {
  Builder &builder = node.builder;
  Tensor x = node.input(0), given = node.input(1);
  int64_t rank = axisCount(given, "shape");
  auto isKnown = [&](int64_t axis) { return builder.known.element(given, axis).has_value(); };
  if (!given.type().isInteger() || llvm::all_of(llvm::seq(rank), isKnown))
    return node.symbolicInput(1, "shape");

  Tensor sizes = given.reshape({rank}).cast(builder.getI64Type());
  if (!node.flag("allowzero"))
    sizes =
        where(equal(sizes, 0), sizesOf(x).pad({0}, {rank}, builder.getI64IntegerAttr(0)), sizes);
  Tensor isInferred = equal(sizes, -1);
  Tensor others = where(isInferred, 1, sizes).reduce(graph::Combiner::Product, 0);
  Shape shape = builder.read(where(isInferred, builder.iota(product(x.shape())) / others, sizes),
                             Expr::anySize, "shape");
  for (auto [axis, size] : llvm::enumerate(shape))
    if (std::optional<Expr> known = builder.known.element(given, int64_t(axis));
        known && known != -1)
      size = *known;
  return shape;
}

/// A simpler form of `shape`, which equals it unless a tensor of `elements` is empty. Exporters
/// write a convolution's size as (n - 1) / 2 + 1, which is our (n + 1) / 2 for every n but 0.
Shape unlessEmpty(ShapeRef shape, Expr elements) {
  Shape simpler(shape);
  elements.forEachVariable([&](const Atom &atom) {
    Expr n = Expr::of(&atom);
    if (n.range().low == 0 && elements.substitute(n, 0) == 0)
      for (Expr &size : simpler)
        size = size.substitute(n, n + 1).substitute(n, n - 1);
  });
  return simpler;
}

Tensor reshapeChecked(Tensor x, ShapeRef shape, llvm::StringRef cause) {
  Expr elements = product(x.shape());
  x.builder().unify(product(shape), elements, "{0}", cause);
  if (product(shape) != elements)
    if (Shape simpler = unlessEmpty(shape, elements); product(simpler) == elements)
      return x.reshape(simpler).view(shape, identityMap(shape));
  return x.reshape(shape);
}

Tensor reshape(Node &node) {
  Tensor x = node.input(0);
  Shape shape = requestedShape(node);
  std::string cause = llvm::formatv("cannot reshape {0} to {1}", x, toString(shape));
  Expr *inferred = nullptr;
  for (auto [axis, size] : llvm::enumerate(shape)) {
    if (size == -1 && !inferred) {
      inferred = &size;
      size = 1;
    } else if (size == 0 && !node.flag("allowzero")) {
      check(int64_t(axis) < x.rank(), "{0}", cause);
      size = x.shape()[axis];
    }
    node.builder.require(size, "{0}", cause);
  }
  checkSize(shape, x.type());
  if (inferred)
    *inferred = floorDiv(product(x.shape()), product(shape));
  return reshapeChecked(x, shape, cause);
}

Tensor flatten(Node &node) {
  Tensor x = node.input(0);
  size_t columns = x.axesFrom(node.integer("axis", 1)).size();
  return x.reshape({product(x.shape().drop_back(columns)), product(x.shape().take_back(columns))});
}

Tensor squeeze(Node &node) {
  Tensor x = node.input(0);
  if (node.opset >= 13 && !node.isFixed(1))
    return reshapeChecked(x, GivenAxes(node.input(1), x.rank()).removeFrom(x),
                          "an axis is not of size 1");
  Integers axes = normalizeAxes(node.integerList("axes", 1, 13).value_or(Integers()), x.rank());
  if (axes.empty()) {
    // The rank cannot depend on a size, so a symbolic dimension stays, and must not be 1.
    for (auto [axis, size] : llvm::enumerate(x.shape()))
      if (size == 1)
        axes.push_back(int64_t(axis));
      else
        node.builder.require(
            max(size - 1, 1 - size) - 1,
            "without `axes`, the rank depends on whether {0} is 1; fix it with --dim", size);
  }
  for (int64_t axis : axes)
    node.builder.unify(x.size(axis), 1, "axis {0} of {1} is not of size 1", axis, x);
  Shape shape = permute(x.shape(), otherAxes(axes, x.rank()));
  return x.view(shape, corbel::interleave(axes, Index(axes.size(), 0), identityMap(shape)));
}

Tensor unsqueeze(Node &node) {
  Tensor x = node.input(0);
  if (node.opset >= 13 && !node.isFixed(1)) {
    GivenAxes axes(node.input(1), x.rank() + axisCount(node.input(1)));
    return reshapeChecked(x, axes.insertInto(x), "an axis is named twice");
  }
  Integers axes = node.opset < 13 ? node.integers("axes") : node.integerInput(1, "axes");
  checkSize(Shape(x.rank() + axes.size(), 1), x.type());
  return x.unsqueeze(normalizeAxes(axes, x.rank() + int64_t(axes.size())));
}

Tensor transpose(Node &node) {
  Tensor x = node.input(0);
  Integers axes = x.axesFrom(0);
  Integers order = node.has("perm") ? node.integers("perm") : Integers(llvm::reverse(axes));
  check(std::ranges::is_permutation(order, axes),
        "`perm` is [{0}], which is not a permutation of the axes of {1}", runtime::join(order), x);
  return x.transpose(order);
}

Tensor expand(Node &node) {
  Tensor x = node.input(0);
  return x.broadcastTo(broadcastShapes(node.builder, x.shape(), node.shapeInput(1, "shape")));
}

Tensor tile(Node &node) {
  Tensor x = node.input(0);
  Shape shape = node.shapeInput(1, "repeats");
  check(int64_t(shape.size()) == x.rank(), "`repeats` needs an entry for each axis of {0}", x);
  for (auto [size, original] : llvm::zip_equal(shape, x.shape()))
    size *= original;
  Index map = identityMap(shape);
  for (auto [index, original] : llvm::zip_equal(map, x.shape()))
    index = mod(index, original);
  return x.view(shape, map);
}

bool hasBlocksOutermost(const Node &node) { return node.choice("mode", {"DCR", "CRD"}) == "DCR"; }

Tensor depthToSpace(Node &node) {
  Tensor x = node.input(0).withRank(4);
  int64_t block = node.positive("blocksize");
  Expr channels = floorDiv(x.size(1), block * block);
  Tensor blocks = hasBlocksOutermost(node)
                      ? x.split(1, {block, block, channels}).transpose({0, 3, 4, 1, 5, 2})
                      : x.split(1, {channels, block, block}).transpose({0, 1, 4, 2, 5, 3});
  return blocks.merge(4, 2).merge(2, 2);
}

Tensor spaceToDepth(Node &node) {
  Tensor x = node.input(0).withRank(4);
  int64_t block = node.positive("blocksize");
  for (int64_t axis : {3, 2})
    x = x.split(axis, {floorDiv(x.size(axis), block), block});
  x = hasBlocksOutermost(node) ? x.transpose({0, 3, 5, 1, 2, 4}) : x.transpose({0, 1, 3, 5, 2, 4});
  return x.merge(1, 3);
}

} // namespace

void addReshaping(Registry &registry) {
  registry.add("Reshape", 5, reshape);
  registry.add("Flatten", 1, flatten);
  registry.add("Squeeze", 1, squeeze);
  registry.add("Unsqueeze", 1, unsqueeze);
  registry.add("Transpose", 1, transpose);
  registry.add("Expand", 8, expand);
  registry.add("Tile", 6, tile);
  registry.add("DepthToSpace", 1, depthToSpace);
  registry.add("SpaceToDepth", 1, spaceToDepth);
}

} // namespace corbel::importer
