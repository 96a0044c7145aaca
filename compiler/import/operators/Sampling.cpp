// Sampling an image at coordinates that come from data, and making such coordinates.

#include "compiler/import/Registry.h"
#include "compiler/import/operators/Interpolation.h"
#include "compiler/import/operators/Window.h"

namespace corbel::importer {
namespace {

/// A sample is a sum over every combination of taps, so it grows exponentially with the rank.
constexpr int64_t maxSpatialRank = 3;

/// One neighbour along one axis. The index is always inside the image.
struct Tap {
  Tensor index, weight;
  /// Null unless the padding is zeros.
  Tensor isInside;
};
using Taps = llvm::SmallVector<Tap, 4>;

/// A pixel outside the image is the nearest one up to `last`, or else zero.
Tap tapInside(Tensor pixel, Tensor last, Tensor weight, bool padsWithZeros) {
  // Written so that NaN gives 0.
  Tensor inside = where(pixel > 0, minimum(pixel, last), 0);
  return {inside.cast(pixel.builder().getI64Type()), weight,
          padsWithZeros ? equal(inside, pixel) : Tensor()};
}

/// Mirrors `position` at `low` and `high` until it lies between them.
Tensor reflect(Tensor position, Operand low, Tensor high) {
  Tensor period = 2 * (high - low), phase = abs(position - low) % period;
  return where(period > 0, low + minimum(phase, period - phase), 0);
}

/// The neighbours of `grid`, which runs from -1 to 1 over `extent` pixels.
Taps tapsAround(const Node &node, Tensor grid, Expr extent) {
  llvm::StringRef mode = node.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  llvm::StringRef padding = node.choice("padding_mode", {"zeros", "border", "reflection"});
  bool alignCorners = node.flag("align_corners"), isCubic = mode.ends_with("cubic");
  Tensor size = node.builder.iota(extent).cast(grid.type()), last = size - 1;
  Tensor position = alignCorners ? (grid + 1) * 0.5 * last : ((grid + 1) * size - 1) * 0.5;

  auto tapAt = [&](Tensor pixel, Tensor weight) {
    if (padding == "reflection")
      pixel = alignCorners ? reflect(pixel, 0, last) : reflect(pixel, -0.5, size - 0.5);
    return tapInside(pixel, last, weight, padding == "zeros");
  };
  if (mode == "nearest") {
    if (padding == "reflection")
      position = alignCorners ? reflect(position, 0, last) : reflect(position, -0.5, size - 0.5);
    return {tapAt(round(position), {})};
  }
  Taps taps;
  for (int offset : isCubic ? llvm::seq(-1, 3) : llvm::seq(0, 2)) {
    Tensor pixel = floor(position) + offset, distance = abs(position - pixel);
    taps.push_back(tapAt(pixel, isCubic ? cubicWeight(distance, -0.75) : linearWeight(distance)));
  }
  return taps;
}

/// The sum over the taps of the axes in `remaining`, with `chosen` indices on those before.
Tensor sample(Tensor x, ShapeRef shape, llvm::ArrayRef<Taps> remaining,
              llvm::SmallVector<Tensor> chosen) {
  if (remaining.empty())
    return gather(x, x.axesFrom(2), chosen, IndexRef(identityMap(shape)).take_front(2));
  Tensor total;
  chosen.emplace_back();
  for (const Tap &tap : remaining.front()) {
    chosen.back() = tap.index.broadcastTo(shape);
    Tensor term = sample(x, shape, remaining.drop_front(), chosen);
    term = tap.weight ? term * tap.weight.cast(term.type()) : term;
    term = tap.isInside ? where(tap.isInside, term, 0) : term;
    total = total ? total + term : term;
  }
  return total;
}

Tensor gridSample(Node &node, Tensor x) {
  int64_t spatial = x.withRankAtLeast(3).rank() - 2;
  check(spatial <= maxSpatialRank, "more than {0} spatial dimensions are not supported",
        maxSpatialRank);
  Shape shape(node.input(1).withRank(x.rank()).shape());
  shape.front() = x.size(0);
  shape.back() = spatial;
  Tensor grid = node.input(1).conformTo(shape).widen().moveAxis(-1, 1);
  // The grid lists the innermost axis first.
  llvm::SmallVector<Taps> taps;
  for (int64_t axis : llvm::seq(spatial))
    taps.push_back(tapsAround(node, grid.slice(1, spatial - 1 - axis, 1), x.size(axis + 2)));
  shape.assign(grid.shape());
  shape[1] = x.size(1);
  return sample(x, shape, taps, {});
}

/// Samples the input at every displaced tap, and multiplies those columns by the weights.
Tensor deformableConvolution(Node &node, Tensor x) {
  Builder &builder = node.builder;
  Tensor weights = node.input(1).withRank(x.withRankAtLeast(3).rank()).widen();
  int64_t spatial = x.rank() - 2, groups = node.positive("group", 1),
          fields = node.positive("offset_group", 1);
  check(spatial <= maxSpatialRank, "more than {0} spatial dimensions are not supported",
        maxSpatialRank);
  Window window = Window::over(node, x, kernelOf(node, weights));
  auto kernel = llvm::to_vector_of<Expr, 4>(window.kernel);
  Expr batch = x.size(0), channels = groups * weights.size(1), tapCount = product(kernel);

  // [batch × fields, parts, taps, output...]
  auto byField = [&](Tensor given, int64_t parts) {
    Shape shape{batch, fields * tapCount * parts};
    llvm::append_range(shape, window.output);
    return given.conformTo(shape)
        .widen()
        .split(1, {fields, tapCount, parts})
        .merge(0, 2)
        .moveAxis(2, 1);
  };
  Tensor offsets = byField(node.input(2), spatial);
  Shape shape(offsets.shape());
  llvm::SmallVector<Taps> taps(spatial);
  for (int64_t axis : llvm::seq(spatial)) {
    ShapeRef grid = ShapeRef(shape).drop_front(2);
    Index at = identityMap(grid);
    Expr regular = at[axis + 1] * window.strides[axis] - window.low[axis] +
                   delinearize(at[0], kernel)[axis] * window.dilations[axis];
    Tensor position = builder.iota(regular, grid).cast(x.type()) + offsets.slice(1, axis, 1);
    Tensor last = builder.iota(x.size(axis + 2) - 1).cast(x.type());
    for (Tensor pixel : {floor(position), floor(position) + 1})
      taps[axis].push_back(tapInside(pixel, last, linearWeight(abs(position - pixel)), true));
  }
  shape[1] = floorDiv(channels, fields);
  builder.unify(shape[1] * fields, channels,
                "{0} channels do not divide into {1} groups of offsets", channels, fields);
  Tensor columns = sample(x.split(1, {fields, shape[1]}).merge(0, 2), shape, taps, {});
  if (Tensor mask = node.optionalInput(4))
    columns = columns * byField(mask, 1);

  Tensor y =
      matmul(weights.split(0, {groups, floorDiv(weights.size(0), groups)}).merge(2, spatial + 1),
             columns.reshape({batch, groups, weights.size(1) * tapCount, product(window.output)}));
  y = y.merge(1, 2).split(2, window.output);
  return node.optionalInput(3) ? y + node.input(3).conformTo(y.size(1)).widen().along(1, y) : y;
}

Tensor affineGrid(Node &node, Tensor theta) {
  Builder &builder = node.builder;
  Shape size = node.shapeInput(1, "size");
  check(size.size() > 2, "`size` has no spatial dimensions");
  auto spatial = int64_t(size.size()) - 2;
  theta = theta.conformTo({size[0], spatial, spatial + 1});
  auto column = [&](int64_t position) {
    return theta.slice(2, position, 1)
        .merge(1, 2)
        .unsqueeze(llvm::to_vector(llvm::seq<int64_t>(1, spatial + 1)));
  };
  Tensor grid = column(spatial);
  for (auto [axis, extent] : llvm::enumerate(ShapeRef(size).drop_front(2))) {
    bool alignCorners = node.flag("align_corners");
    Tensor steps =
        builder.iota(2 * Expr::index(0, extent) + !alignCorners, extent).cast(theta.type());
    Tensor base =
        steps / builder.iota(alignCorners ? max(extent - 1, 1) : extent).cast(theta.type()) - 1;
    grid = grid + base.along(int64_t(axis) + 1, grid) * column(spatial - 1 - int64_t(axis));
  }
  return grid;
}

} // namespace

void addSampling(Registry &registry) {
  registry.addFormula("DeformConv", 19, deformableConvolution, "up to 3 spatial dimensions");
  registry.addFormula("GridSample", 16, gridSample, "up to 3 spatial dimensions");
  registry.addFormula("AffineGrid", 20, affineGrid);
}

} // namespace corbel::importer
