// Pools, and the other operators that combine over a window.

#include "compiler/import/Registry.h"
#include "compiler/import/operators/Window.h"

namespace corbel::importer {
namespace {

using graph::Combiner;

/// A list for the spatial dimensions, with entries for the batch and the channels before it.
template <typename List>
List withLeading(List list, std::initializer_list<typename List::value_type> leading) {
  list.insert(list.begin(), leading);
  return list;
}

Window windowOf(Node &node, Tensor x) {
  return Window::over(node, x, node.integers("kernel_shape"), /*mayBeEmpty=*/true);
}

Tensor pool(Combiner combiner, Tensor x, const Window &window) {
  return x.builder().make<graph::WindowOp>(
      x.withShape(withLeading(window.output, {x.size(0), x.size(1)})), combiner, x,
      withLeading(window.kernel, {1, 1}), withLeading(window.strides, {1, 1}),
      withLeading(window.dilations, {1, 1}), IndexRef(withLeading(window.low, {0, 0})));
}

/// The offset in `x` of the first element of each window that is its maximum.
Tensor offsetsOfMaxima(const Node &node, Tensor x, Tensor maxima, const Window &window) {
  Builder &builder = node.builder;
  auto rank = int64_t(window.rank());
  Shape shape(maxima.shape());
  shape.append(window.kernel.begin(), window.kernel.end());
  Index at = identityMap(shape), source(IndexRef(at).take_front(2));
  Expr margin = 0;
  for (int64_t axis : llvm::seq(rank)) {
    Expr last = x.size(axis + 2) - 1;
    Expr position = at[axis + 2] * window.strides[axis] +
                    at[axis + 2 + rank] * window.dilations[axis] - window.low[axis];
    margin = min(margin, min(position, last - position));
    source.push_back(min(max(position, 0), last));
  }
  builder.require(product(x.shape().drop_front(2)) - 1, "{0} has no elements to choose from", x);
  Tensor taps = x.view(shape, source);
  Tensor isMaximum = equal(taps, maxima.along(0, taps)) | notEqual(taps, taps);
  Tensor offsets =
      where(isMaximum & (builder.iota(margin, shape) >= 0),
            builder.iota(linearize(source, x.shape()), shape), builder.iota(product(x.shape())))
          .reduce(Combiner::Min, taps.axesFrom(rank + 2))
          .reshape(maxima.shape());
  if (!node.flag("storage_order"))
    return offsets;

  // The spatial axes count in the opposite order.
  Tensor reversed = builder.iota(0);
  for (Expr size : llvm::reverse(x.shape().drop_front(2))) {
    reversed = reversed * builder.iota(size) + offsets % builder.iota(size);
    offsets = offsets / builder.iota(size);
  }
  return offsets * builder.iota(product(x.shape().drop_front(2))) + reversed;
}

Results maxPool(Node &node) {
  Window window = windowOf(node, node.input(0));
  Tensor x = node.input(0), y = pool(Combiner::Max, x, window);
  return {y, node.hasOutput(1) ? offsetsOfMaxima(node, x, y, window) : Tensor()};
}

/// Each pixel sums the elements of the blocks that cover it.
Tensor columnsToImage(Node &node) {
  Builder &builder = node.builder;
  Tensor x = node.input(0).withRank(3);
  Shape image = node.shapeInput(1, "image_shape"), block = node.shapeInput(2, "block_shape");
  check(image.size() == block.size(), "`image_shape` and `block_shape` differ in length");
  Window window(node, Integers(image.size(), 1));
  Shape blocks,
      shape = withLeading(image, {x.size(0), floorDiv(x.size(1), max(product(block), 1))});
  // A pixel looks through either a block's elements or the blocks nearby, whichever are fewer.
  auto looksAtBlocks = [&](size_t axis) { return window.strides[axis] > window.dilations[axis]; };
  for (auto [axis, size] : llvm::enumerate(block)) {
    Expr span = (size - 1) * window.dilations[axis] + 1;
    Expr room = image[axis] + window.low[axis] + window.high[axis] - span;
    builder.require(min(size - 1, room), "the block is empty, or larger than the image");
    blocks.push_back(floorDiv(max(room, 0), window.strides[axis]) + 1);
    shape.push_back(looksAtBlocks(axis) ? ceilDiv(max(span, 0), window.strides[axis]) : size);
  }
  x = x.conformTo({shape[0], shape[1] * product(block), product(blocks)});

  Index at = identityMap(shape), element, number;
  Expr margin = 0;
  for (auto [axis, stride, dilation] : llvm::enumerate(window.strides, window.dilations)) {
    Expr position = at[axis + 2] + window.low[axis], tap = at[image.size() + axis + 2];
    Expr offset = looksAtBlocks(axis) ? mod(position, stride) + tap * stride : tap * dilation;
    auto place = [&](Expr distance, int64_t step, Expr count) {
      Expr quotient = floorDiv(distance, step);
      margin = min(min(margin, -mod(distance, step)), min(quotient, count - 1 - quotient));
      return max(min(quotient, count - 1), 0);
    };
    element.push_back(place(offset, dilation, block[axis]));
    number.push_back(place(position - offset, stride, blocks[axis]));
  }
  Tensor terms = x.view(shape, {at[0], at[1] * product(block) + linearize(element, block),
                                linearize(number, blocks)});
  terms = where(builder.iota(margin, shape) >= 0, terms, 0).widen();
  return terms
      .reduce(x.type().isInteger(1) ? Combiner::Max : Combiner::Sum,
              terms.axesFrom(int64_t(image.size()) + 2))
      .reshape(ShapeRef(shape).take_front(image.size() + 2))
      .cast(x.type());
}

Tensor lpNorm(Node &node, Tensor x, llvm::function_ref<Tensor(Tensor)> sum) {
  auto p = double(node.integer("p", 2));
  return p == 2 ? sqrt(sum(x * x)) : pow(sum(pow(abs(x), p)), 1 / p);
}

Integers spatialAxes(Tensor x) { return x.withRankAtLeast(2).axesFrom(2); }

Tensor localResponseNormalization(Node &node, Tensor x) {
  int64_t size = node.positive("size");
  Integers ones(x.withRankAtLeast(2).rank(), 1), sizes = ones;
  Index low(x.rank(), 0);
  sizes[1] = size;
  low[1] = (size - 1) / 2;
  Tensor squares = node.builder.make<graph::WindowOp>(x.withShape(x.shape()), Combiner::Sum, x * x,
                                                      sizes, ones, ones, IndexRef(low));
  return x * pow(squares * (node.real("alpha", 1e-4) / double(size)) + node.real("bias", 1),
                 -node.real("beta", 0.75));
}

} // namespace

Tensor averagePool(Node &node, Tensor x) {
  Window window = windowOf(node, x);
  bool countsPadding = node.flag("count_include_pad");
  // Where `ceil_mode` takes a window past the padding, the overhang is never counted. ONNX Runtime
  // and PyTorch agree on this, though onnx.reference does not.
  Expr count = 1;
  for (auto [axis, index] : llvm::enumerate(identityMap(window.output))) {
    Expr start = index * window.strides[axis] - window.low[axis];
    auto tapsBefore = [&](Expr position) {
      return min(ceilDiv(max(position - start, 0), window.dilations[axis]), window.kernel[axis]);
    };
    Expr size = x.shape()[axis + 2];
    count *=
        countsPadding ? tapsBefore(size + window.high[axis]) : tapsBefore(size) - tapsBefore(0);
  }
  return pool(Combiner::Sum, x, window) / node.builder.iota(count, window.output).cast(x.type());
}

void addPools(Registry &registry) {
  registry.add("MaxPool", 1, maxPool);
  registry.add("Col2Im", 18, columnsToImage);
  registry.addFormula("AveragePool", 1, averagePool);
  registry.addFormula("LpPool", 2, [](Node &node, Tensor x) {
    return lpNorm(node, x,
                  [&](Tensor powers) { return pool(Combiner::Sum, powers, windowOf(node, x)); });
  });
  registry.add("GlobalMaxPool", 1, [](Node &node) {
    return node.input(0).reduce(Combiner::Max, spatialAxes(node.input(0)));
  });
  registry.addFormula("GlobalAveragePool", 1,
                      [](Node &, Tensor x) { return x.mean(spatialAxes(x)); });
  registry.addFormula("GlobalLpPool", 2, [](Node &node, Tensor x) {
    return lpNorm(node, x, [](Tensor powers) { return powers.sum(spatialAxes(powers)); });
  });
  registry.addFormula("LRN", 1, localResponseNormalization);
}

} // namespace corbel::importer
