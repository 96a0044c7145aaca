// Pooling over regions of interest. Each region is cut into bins, and a bin combines some rows with
// some columns of the image. All bins have as many as the largest, and mask the rest.

#include "compiler/import/Registry.h"

namespace corbel::importer {
namespace {

using graph::Combiner;

/// The rows, or the columns, that bins read: [regions, bins, taps].
struct Taps {
  /// Floats, which may be outside the image where the tap is not used.
  Tensor pixel;
  Tensor isUsed;
  /// Null if all are 1.
  Tensor weight;
};

/// The largest of `counts`, which are whole floats.
Expr largestOf(Tensor counts) {
  constexpr int64_t limit = 1 << 20;
  Builder &builder = counts.builder();
  Tensor largest = where(counts > 0, counts, 0).reduce(Combiner::Max, counts.axesFrom(0));
  return builder.read(clamp(largest, 0, limit + 1).cast(builder.getI64Type()), {0, limit},
                      "samples_in_a_bin")[0];
}

/// 0, 1, ... as [count], or as [count, 1] for bins.
Tensor range(Tensor like, ShapeRef shape) {
  return like.builder().iota(identityMap(shape)[0], shape).cast(like.type());
}

/// [regions, channels, rows of bins, columns of bins]. A bin with no taps gives 0.
Tensor pool(Combiner combiner, Tensor x, Tensor images, const Taps &rows, const Taps &columns) {
  Builder &builder = x.builder();
  // With channels last, a tap is a run of whole vectors.
  x = x.moveAxis(1, 3);
  x = builder.make<graph::PackOp>(x.withShape(x.shape()), x);
  Shape shape{images.size(0),     rows.pixel.size(1),    columns.pixel.size(1),
              rows.pixel.size(2), columns.pixel.size(2), x.size(3)};
  auto down = [&](Tensor taps) { return taps.unsqueeze({2, 4, 5}).broadcastTo(shape); };
  auto across = [&](Tensor taps) { return taps.unsqueeze({1, 3, 5}).broadcastTo(shape); };
  auto indices = [&](const Taps &taps) {
    return where(taps.isUsed, taps.pixel, 0).cast(builder.getI64Type());
  };
  auto hasTaps = [](const Taps &taps) { return taps.isUsed.reduce(Combiner::Max, 2); };

  Tensor image = images.unsqueeze({1, 2, 3, 4, 5}).broadcastTo(shape);
  Tensor terms = gather(x, {0, 1, 2}, {image, down(indices(rows)), across(indices(columns))},
                        identityMap(shape).back());
  if (rows.weight)
    terms = terms * (down(rows.weight) * across(columns.weight));
  terms = where(down(rows.isUsed) & across(columns.isUsed), terms,
                combiner == Combiner::Sum ? 0 : -HUGE_VAL);
  Tensor bins = terms.reduce(combiner, {3, 4}).merge(3, 3);
  return where(hasTaps(rows).unsqueeze(3) & hasTaps(columns).unsqueeze(1), bins, 0).moveAxis(3, 1);
}

Tensor roiAlign(Node &node, Tensor x) {
  Builder &builder = node.builder;
  Tensor images = node.input(2).withRank(1);
  bool isMean = node.choice("mode", {"avg", "max"}) == "avg";
  bool isAligned =
      node.opset >= 16 && node.choice("coordinate_transformation_mode",
                                      {"half_pixel", "output_half_pixel"}) == "half_pixel";
  Tensor boxes = node.input(1).conformTo({images.size(0), 4}).widen().unsqueeze(2) *
                     node.real("spatial_scale", 1) -
                 (isAligned ? 0.5 : 0);

  // Evenly spaced samples, each of which is two taps.
  auto tapsAlong = [&](int64_t coordinate, int64_t bins, Expr extent) {
    Tensor start = boxes.slice(1, coordinate, 1),
           length = boxes.slice(1, coordinate + 2, 1) - start;
    Tensor binSize = (isAligned ? length : maximum(length, 1)) / double(bins),
           samples = ceil(binSize);
    Expr most;
    if (node.integer("sampling_ratio", 0) > 0) {
      most = node.positive("sampling_ratio");
      samples = builder.splat(double(most.offset()), x.type());
    } else {
      most = largestOf(samples);
    }
    Tensor tap = range(x, 2 * most), sample = floor(tap * 0.5),
           size = builder.iota(extent).cast(x.type());
    Tensor position = start + range(x, {bins, 1}) * binSize + (sample + 0.5) * binSize / samples;
    Tensor isInside = (position >= -1) & (position <= size);
    position = where(isInside, clamp(position, 0, size - 1), 0);
    Tensor pixel = floor(position) + (tap - 2 * sample),
           weight = where(isInside, 1 - abs(position - pixel), 0);
    return Taps{minimum(pixel, size - 1), (sample < samples).broadcastTo(pixel.shape()),
                isMean ? weight / samples : weight};
  };
  Taps rows = tapsAlong(1, node.positive("output_height", 1), x.withRank(4).size(2));
  Taps columns = tapsAlong(0, node.positive("output_width", 1), x.size(3));
  return pool(isMean ? Combiner::Sum : Combiner::Max, x, images, rows, columns);
}

Tensor maxRoiPool(Node &node, Tensor x) {
  Builder &builder = node.builder;
  Integers counts = node.integers("pooled_shape");
  check(counts.size() == 2 &&
            llvm::all_of(counts, [](int64_t n) { return n > 0 && n <= INT32_MAX; }),
        "`pooled_shape` is not two positive sizes");
  Tensor given = node.input(1).conformTo({node.input(1).withRank(2).size(0), 5}).widen();
  Tensor boxes = given.slice(1, 1, 4).unsqueeze(2) * node.real("spatial_scale", 1);
  boxes = where(boxes < 0, ceil(boxes - 0.5), floor(boxes + 0.5));

  auto tapsAlong = [&](int64_t coordinate, int64_t bins, Expr extent) {
    Tensor start = boxes.slice(1, coordinate, 1), size = builder.iota(extent).cast(x.type());
    Tensor binSize = maximum(boxes.slice(1, coordinate + 2, 1) - start + 1, 1) / double(bins);
    Tensor bin = range(x, {bins, 1});
    Tensor first = clamp(start + floor(bin * binSize), 0, size),
           end = clamp(start + ceil((bin + 1) * binSize), 0, size);
    Tensor pixel = first + range(x, largestOf(end - first));
    return Taps{pixel, pixel < end, {}};
  };
  Taps rows = tapsAlong(1, counts[0], x.withRank(4).size(2)),
       columns = tapsAlong(0, counts[1], x.size(3));
  return pool(Combiner::Max, x, given.slice(1, 0, 1).merge(0, 2).cast(builder.getI64Type()), rows,
              columns);
}

} // namespace

void addRegions(Registry &registry) {
  registry.addFormula("RoiAlign", 10, roiAlign);
  registry.addFormula("MaxRoiPool", 1, maxRoiPool);
}

} // namespace corbel::importer
