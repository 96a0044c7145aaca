// The gradients of products, convolutions and attention, which are products and convolutions too.

#include "compiler/import/operators/Convolutions.h"
#include "compiler/layout/Product.h"
#include "compiler/training/Gradients.h"

using namespace mlir;

namespace corbel::training {

using namespace graph;

/// A filter's gradient is summed over a few images at a time: about this many pixels, whose
/// gradients then stay in the cache. A batch is padded to whole chunks, so they must not be large.
constexpr int64_t chunkPixels = 1024, maxChunkImages = 16;

static Tensor transposed(Tensor x) { return x.moveAxis(-1, -2); }
static Tensor multiply(Tensor x, Tensor y) { return x.builder().make<MatMulOp>(x, y); }

Tensor gradient(MatMulOp op, unsigned operand, Tensor g) {
  Tensor lhs(g.builder(), op.getLhs()), rhs(g.builder(), op.getRhs());
  if (operand == 0)
    return multiply(g, transposed(rhs));
  if (rhs.rank() == 2) {
    lhs = lhs.merge(0, lhs.rank() - 1);
    g = g.merge(0, g.rank() - 1);
  }
  return multiply(transposed(lhs), g);
}

/// Where the padded input is read for an image, a pixel of the result, a tap and a channel.
static Index patchIndex(ConvOp op, Expr image, IndexRef pixel, IndexRef tap, Expr channel) {
  Index index{image};
  for (auto [i, k, stride, dilation] : llvm::zip(pixel, tap, op.getStrides(), op.getDilations()))
    index.push_back(i * stride + k * dilation);
  index.push_back(channel);
  return index;
}

/// A sum over [taps..., image, pixel..., channel], since there is no depth to multiply along.
static Tensor depthwiseFilterGradient(ConvOp op, Tensor x, Tensor g) {
  ShapeRef filter = shapeOf(op.getFilter());
  int64_t rank = g.rank() - 2;
  Shape shape(filter.take_front(rank));
  llvm::append_range(shape, g.shape());
  Index i = identityMap(shape);
  Expr channel = floorDiv(i.back(), floorDiv(filter.back(), int64_t(op.getGroups())));
  Tensor patches =
      x.view(shape, patchIndex(op, i[rank], IndexRef(i).slice(rank + 1, rank), i, channel));
  return total(patches * g, llvm::to_vector(llvm::seq(rank, 2 * rank + 1))).unsqueeze(rank);
}

/// For each chunk and group, [taps and channels, pixels] × [pixels, filters].
static Tensor filterGradient(ConvOp op, Tensor x, Tensor g) {
  ShapeRef filter = shapeOf(op.getFilter()), rows = filter.drop_back();
  Expr groups = int64_t(op.getGroups()), batch = g.size(0);
  Shape depth(g.shape().drop_back());
  int64_t pixels = product(ShapeRef(depth).drop_front()).asConstant().value_or(chunkPixels);
  int64_t images = std::min({chunkPixels / std::max<int64_t>(pixels, 1), maxChunkImages,
                             batch.asConstant().value_or(maxChunkImages)});
  depth[0] = std::max<int64_t>(images, 1);
  Expr chunks = ceilDiv(batch, depth[0]);

  Shape shape{chunks, groups, product(rows), product(depth)};
  Index i = identityMap(shape), row = delinearize(i[2], rows), step = delinearize(i[3], depth);
  // The images that fill the last chunk have gradients of zero, so they may be any.
  Tensor patches =
      x.view(shape, patchIndex(op, min(i[0] * depth[0] + step[0], batch - 1),
                               IndexRef(step).drop_front(), row, i[1] * rows.back() + row.back()));
  Shape whole(g.shape());
  whole[0] = chunks * depth[0];
  g = g.pad(Index(g.rank(), 0), whole, zeroOf(g))
          .reshape({chunks, product(depth), groups, floorDiv(filter.back(), groups)});
  return total(multiply(patches, g.moveAxis(2, 1)), 0).moveAxis(0, 1).reshape(filter);
}

Tensor gradient(ConvOp op, unsigned operand, Tensor g) {
  Builder &b = g.builder();
  if (operand == 1)
    return (op.isDepthwise() ? depthwiseFilterGradient
                             : filterGradient)(op, {b, paddedInput(b, op)}, g);
  // The filter of a convolution is laid out as that of its transpose, with the sides swapped.
  Tensor weights = Tensor(b, op.getFilter()).moveAxis(-1, 0).moveAxis(-1, 1);
  return convolveTransposed(g.moveAxis(-1, 1), weights, /*bias=*/{},
                            {op.getStrides(), op.getDilations(), op.getLow(),
                             shapeOf(op.getInput()).drop_front().drop_back(),
                             int64_t(op.getGroups())})
      .moveAxis(1, -1);
}

/// The forward kernel keeps no weights, so they are computed again.
Tensor gradient(AttentionOp op, unsigned operand, Tensor g) {
  Builder &b = g.builder();
  auto wide = [&](Value x) { return Tensor(b, x).widen(); };
  Tensor query = wide(op.getQuery()), key = wide(op.getKey()), keep(b, op.getKeep());
  double scale = op.getScale().convertToDouble(), cap = op.getSoftcap().convertToDouble();
  g = g.widen();

  Tensor scores = multiply(query, transposed(key)) * scale, squashed;
  if (cap != 0)
    scores = cap * (squashed = tanh(scores / cap));
  if (keep)
    scores = where(keep, scores, 0);
  if (op.getBias())
    scores = scores + wide(op.getBias());
  Tensor weights = softmax(scores, scores.rank() - 1);
  if (op.getZeroMasked())
    weights =
        where(equal(scores.reduce(graph::Combiner::Max, scores.rank() - 1), -HUGE_VAL), 0, weights);
  if (op.getZeroUndefined())
    weights = where(notEqual(weights, weights), 0, weights);
  if (operand == op.getValueMutable().getOperandNumber())
    return multiply(transposed(weights), g);

  g = softmaxGradient(weights, multiply(g, transposed(wide(op.getValue()))), scores.rank() - 1);
  if (operand > op.getValueMutable().getOperandNumber())
    return g;
  if (keep)
    g = where(keep, g, 0);
  if (cap != 0)
    g = g * (1 - square(squashed));
  return (operand == 0 ? multiply(g, key) : multiply(transposed(g), query)) * scale;
}

} // namespace corbel::training
