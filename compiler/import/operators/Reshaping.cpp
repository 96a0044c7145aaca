// Operators that rearrange or repeat all of a tensor.

#include "compiler/import/ElementTypes.h"
#include "compiler/import/Registry.h"
#include "dialects/symbolic/Syntax.h"

namespace corbel::importer {
namespace {

Tensor reshape(Node &node) {
  Tensor x = node.input(0);
  Shape shape = node.symbolicInput(1, "shape");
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
  node.builder.unify(product(shape), product(x.shape()), "{0}", cause);
  return x.reshape(shape);
}

Tensor flatten(Node &node) {
  Tensor x = node.input(0);
  size_t columns = x.axesFrom(node.integer("axis", 1)).size();
  return x.reshape({product(x.shape().drop_back(columns)), product(x.shape().take_back(columns))});
}

Tensor squeeze(Node &node) {
  Tensor x = node.input(0);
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
  registry.add("Reshape", 5, reshape, "known `shape`");
  registry.add("Flatten", 1, flatten);
  registry.add("Squeeze", 1, squeeze, "known `axes`");
  registry.add("Unsqueeze", 1, unsqueeze, "known `axes`");
  registry.add("Transpose", 1, transpose);
  registry.add("Expand", 8, expand, "known `shape`");
  registry.add("Tile", 6, tile, "known `repeats`");
  registry.add("DepthToSpace", 1, depthToSpace);
  registry.add("SpaceToDepth", 1, spaceToDepth);
}

} // namespace corbel::importer
