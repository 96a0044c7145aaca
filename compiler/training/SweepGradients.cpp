// The gradients of reductions, scans, pools, softmax and norms.

#include "compiler/training/Gradients.h"

using namespace mlir;

namespace corbel::training {

using namespace graph;

Tensor gradient(ReduceOp op, unsigned, Tensor g) {
  Builder &b = g.builder();
  IntegersRef axes = op.getAxes();
  Tensor x(b, op.getSource());
  g = g.unsqueeze(axes);
  if (op.getCombiner() == Combiner::Sum)
    return g.broadcastTo(x.shape());
  if (op.getCombiner() == Combiner::Product) {
    // The product of the others, with no division by zero.
    Tensor isZero = equal(x, 0), zeros = isZero.cast(x.type()), factor = where(isZero, 1, x);
    return where(zeros.sum(axes) > zeros, 0, g * factor.reduce(Combiner::Product, axes) / factor);
  }
  // Elements that tie share it evenly.
  Tensor isChosen = equal(x, Tensor(b, op).unsqueeze(axes));
  return where(isChosen, g / isChosen.cast(x.type()).sum(axes), 0);
}

Tensor gradient(ScanOp op, unsigned, Tensor g) {
  Builder &b = g.builder();
  auto scan = [&](Combiner combiner, Tensor x, bool exclusive, bool reverse) {
    return b.make<ScanOp>(op.getType(), combiner, x, Value(), op.getAxis(), exclusive, reverse,
                          op.getPeriodAttr());
  };
  auto sumBack = [&](Tensor x) {
    return scan(Combiner::Sum, x, op.getExclusive(), !op.getReverse());
  };
  if (op.getDecay() || (op.getCombiner() != Combiner::Sum && op.getCombiner() != Combiner::Product))
    return {};
  if (op.getCombiner() == Combiner::Sum)
    return sumBack(g);
  // The first zero of a line is left out of the products. What follows it has no effect.
  Tensor x(b, op.getSource()), isZero = equal(x, 0);
  Tensor isFirstZero =
      isZero & equal(scan(Combiner::Sum, isZero.cast(x.type()), false, op.getReverse()), 1);
  Tensor others =
      scan(Combiner::Product, where(isFirstZero, 1, x), op.getExclusive(), op.getReverse());
  return where(isFirstZero, sumBack(g * others), where(isZero, 0, sumBack(g * Tensor(b, op)) / x));
}

namespace {

/// Turns a pool round: for an element of the source, the windows that hold it.
class Windows {
public:
  Windows(Builder &b, WindowOp op) : op(op), x(b, op.getSource()), y(b, op) {
    for (auto [size, stride, dilation] :
         llvm::zip_equal(op.getSizes(), op.getStrides(), op.getDilations())) {
      overlaps.push_back(ceilDiv((size - 1) * dilation + 1, stride));
      reach.push_back(overlaps.back() * stride);
    }
    shape = withFirst(product(overlaps), x.shape());
    Index i = identityMap(shape), back = delinearize(i[0], overlaps);
    for (auto [axis, stride] : llvm::enumerate(op.getStrides())) {
      Expr position = i[axis + 1] + op.getLow()[axis];
      window.push_back(floorDiv(position, stride) - back[axis]);
      offset.push_back(mod(position, stride) + back[axis] * stride);
    }
  }

  Tensor gradient(Tensor g) const {
    Tensor share =
        where(op.getCombiner() == Combiner::Sum ? isTap() : isFirstExtreme(), read(g), 0);
    return shape[0] == 1 ? share.reshape(x.shape()) : total(share, 0);
  }

private:
  static Shape withFirst(Expr first, ShapeRef rest) {
    Shape shape{first};
    llvm::append_range(shape, rest);
    return shape;
  }

  /// A tensor like the result, at each window. Those that do not exist give zeros.
  Tensor read(Tensor z) const {
    Index low, index;
    Shape padded;
    for (auto [axis, stride] : llvm::enumerate(op.getStrides())) {
      low.push_back(overlaps[axis] - 1 - floorDiv(op.getLow()[axis], stride));
      padded.push_back(floorDiv(x.shape()[axis] - 1 + op.getLow()[axis], stride) + 1 + low.back());
      index.push_back(window[axis] + low.back());
    }
    return z.pad(low, padded, zeroOf(z)).view(shape, index);
  }

  Tensor isTap() const {
    Expr beyond = 0;
    for (auto [e, size, dilation] : llvm::zip_equal(offset, op.getSizes(), op.getDilations()))
      beyond += mod(e, dilation) + max(floorDiv(e, dilation) - (size - 1), 0);
    return equal(x.builder().iota(beyond, shape), 0);
  }

  /// Of elements that tie, the first gets it all, as in PyTorch.
  Tensor isFirstExtreme() const {
    Builder &b = x.builder();
    auto sizes = llvm::to_vector_of<Expr, 4>(op.getSizes());
    Shape patches = withFirst(product(sizes), y.shape()), padded;
    Index i = identityMap(patches), tap = delinearize(i[0], sizes), index;
    for (auto [axis, stride] : llvm::enumerate(op.getStrides())) {
      tap[axis] *= op.getDilations()[axis];
      index.push_back(i[axis + 1] * stride + tap[axis]);
      padded.push_back(
          max((y.shape()[axis] - 1) * stride + (sizes[axis] - 1) * op.getDilations()[axis] + 1, 0));
    }
    auto number = [&](IndexRef within, ShapeRef all) {
      return b.iota(linearize(within, reach), all).cast(b.getI32Type());
    };
    Tensor values = x.pad(op.getLow(), padded, numberOf(x.type(), NAN)).view(patches, index);
    Tensor first = b.make<ReduceOp>(
        Combiner::Min, where(equal(values, y), number(tap, patches), INT32_MAX), Integers{0});
    return equal(read(first), number(offset, shape));
  }

  mutable WindowOp op;
  Tensor x, y;
  /// Along each axis, the most windows that hold one element, and as many strides.
  Shape overlaps, reach;
  /// [those windows, the source's axes...], and for its index the window and the place in that.
  Shape shape;
  Index window, offset;
};

} // namespace

Tensor gradient(WindowOp op, unsigned, Tensor g) {
  return op.getCombiner() == Combiner::Product ? Tensor() : Windows(g.builder(), op).gradient(g);
}

Tensor gradient(SoftmaxOp op, unsigned, Tensor g) {
  return softmaxGradient(Tensor(g.builder(), op).widen(), g.widen(), op.getAxes());
}

/// From the source alone, so that the forward kernel need not store what its epilogue scales.
Tensor gradient(NormalizeOp op, unsigned, Tensor g) {
  IntegersRef axes = op.getAxes();
  Tensor x = Tensor(g.builder(), op.getSource()).widen();
  g = g.widen();
  if (op.getCentered()) {
    x = x - x.mean(axes);
    g = g - g.mean(axes);
  }
  Tensor scale = 1 / sqrt(square(x).mean(axes) + op.getEpsilon().convertToDouble());
  return scale * (g - x * (square(scale) * (g * x).mean(axes)));
}

} // namespace corbel::training
