// Sampling an image at coordinates that come from data, and making such coordinates.

#include "compiler/import/Registry.h"
#include "compiler/import/operators/Interpolation.h"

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
    // Written so that NaN gives 0.
    Tensor inside = where(pixel > 0, minimum(pixel, last), 0);
    return Tap{inside.cast(node.builder.getI64Type()), weight,
               padding == "zeros" ? equal(inside, pixel) : Tensor()};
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
  registry.addFormula("GridSample", 16, gridSample, "up to 3 spatial dimensions");
  registry.addFormula("AffineGrid", 20, affineGrid, "known `size`");
}

} // namespace corbel::importer
