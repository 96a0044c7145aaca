// Resize and Upsample, one axis at a time.

#include "compiler/import/Registry.h"
#include "compiler/import/operators/Interpolation.h"
#include "compiler/import/operators/ResizeAxes.h"

namespace corbel::importer {
namespace {

using llvm::StringRef;

/// Up to cubic, taps are added one by one, which fuses. Only antialiasing has more.
constexpr int64_t maxUnrolledTaps = 4;

/// The neighbours of each output position along one axis.
struct Taps {
  /// The input, with [output, tap] in place of the axis. A tap outside repeats the edge.
  Tensor values;
  /// Both are [output, tap].
  Tensor distance, isInside;
};

Expr clampTo(Expr position, Expr size) { return min(max(position, 0), size - 1); }

/// `x` at whole `positions`, which are floats and may be outside or NaN.
Tensor takeClamped(Tensor x, const ResizeAxis &axis, Tensor positions) {
  Builder &builder = x.builder();
  Tensor bounded = where(positions > 0, minimum(positions, double(Expr::maxSymbolValue)), 0);
  return take(x, axis.number,
              minimum(bounded.cast(builder.getI64Type()), builder.iota(axis.input - 1)));
}

Tensor nearest(const Node &node, Tensor x, const ResizeAxis &axis) {
  StringRef rounding =
      node.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  // The old forms round down when they enlarge, and up when they shrink.
  bool isLegacy = isLegacyResize(node);
  if (!axis.isExact()) {
    Tensor source = axis.sources(node);
    return takeClamped(x, axis,
                       isLegacy ? where(axis.scaleData < 1, ceil(source), floor(source))
                       : rounding == "floor"             ? floor(source)
                       : rounding == "ceil"              ? ceil(source)
                       : rounding == "round_prefer_ceil" ? floor(source + 0.5)
                                                         : ceil(source - 0.5));
  }
  Shape shape(x.shape());
  shape[axis.number] = axis.output;
  Index map = identityMap(shape);
  auto [n, d] = axis.sourceOf(node, map[axis.number]);
  Expr shrinks = node.builder.known.less(axis.scale.numerator, axis.scale.denominator);
  Expr position = isLegacy                          ? floorDiv(n + shrinks * (d - 1), d)
                  : rounding == "floor"             ? floorDiv(n, d)
                  : rounding == "ceil"              ? ceilDiv(n, d)
                  : rounding == "round_prefer_ceil" ? floorDiv(2 * n + d, 2 * d)
                                                    : ceilDiv(2 * n - d, 2 * d);
  map[axis.number] = clampTo(position, axis.input);
  return x.view(shape, map);
}

/// The `reach` inputs on either side of each output position.
Taps tapsOf(const Node &node, Tensor x, const ResizeAxis &axis, Expr reach) {
  Builder &builder = node.builder;
  Shape table{axis.output, 2 * reach};
  Index at = identityMap(table);
  Expr offset = at[1] + 1 - reach;
  if (!axis.isExact()) {
    Tensor source = axis.sources(node).unsqueeze(1);
    Tensor position = floor(source) + builder.iota(offset, table).cast(source.type());
    return {takeClamped(x, axis, position), abs(position - source).cast(x.type()),
            (position >= 0) & (position < builder.iota(axis.input).cast(source.type()))};
  }
  auto [n, d] = axis.sourceOf(node, at[0]);
  Expr position = floorDiv(n, d) + offset;
  Shape shape(x.shape());
  shape[axis.number] = table[1];
  shape.insert(shape.begin() + axis.number, table[0]);
  Index map = identityMap(shape);
  map[axis.number] = clampTo(position.at(IndexRef(map).slice(axis.number, 2)), axis.input);
  map.erase(map.begin() + axis.number + 1);
  return {x.view(shape, map),
          abs(builder.iota(offset * d - mod(n, d), table).cast(x.type()) /
              builder.iota(d).cast(x.type())),
          equal(builder.iota(position - clampTo(position, axis.input), table), 0)};
}

Tensor sumTaps(Tensor taps, Tensor weights, int64_t tapAxis) {
  std::optional<int64_t> count = taps.size(tapAxis).asConstant();
  if (!count || *count > maxUnrolledTaps)
    return (taps * weights.along(tapAxis - 1, taps)).sum(tapAxis).merge(tapAxis - 1, 2);
  Tensor total;
  for (int64_t tap : llvm::seq(*count)) {
    Tensor values = taps.slice(tapAxis, tap, 1).merge(tapAxis - 1, 2);
    Tensor term = values * weights.slice(1, tap, 1).merge(0, 2).along(tapAxis - 1, values);
    total = total ? total + term : term;
  }
  return total;
}

/// How far a filter of `radius` reaches once antialiasing has widened it.
Expr widenedReach(Builder &builder, const ResizeAxis &axis, int radius) {
  if (!axis.scaleData) {
    auto [p, q] = axis.scale;
    return max(ceilDiv(radius * q, max(p, 1)), radius);
  }
  // An axis that shrinks to nothing has no taps to bound.
  Tensor most = builder.iota(radius * (axis.input + 1)).cast(axis.scaleData.type());
  Tensor reach = clamp(ceil(radius / axis.scaleData), radius, most);
  return builder.read(reach.cast(builder.getI64Type()), Expr::anySize, "scales").front();
}

Tensor interpolate(const Node &node, Tensor x, const ResizeAxis &axis, bool isCubic) {
  int radius = isCubic ? 2 : 1;
  Expr reach = node.flag("antialias") ? widenedReach(node.builder, axis, radius) : radius;
  auto [values, distance, isInside] = tapsOf(node, x, axis, reach);
  if (reach != radius)
    distance = distance * minimum(axis.realScale(node.builder), 1).cast(x.type());
  Tensor weights =
      isCubic ? cubicWeight(distance, node.real("cubic_coeff_a", -0.75)) : linearWeight(distance);
  if (node.flag("exclude_outside"))
    weights = where(isInside, weights, 0);
  if (node.flag("exclude_outside") || reach != radius)
    weights = weights / weights.sum(1);
  return sumTaps(values, weights, axis.number + 1);
}

Tensor extrapolate(const Node &node, Tensor y, const ResizeAxis &axis) {
  Builder &builder = node.builder;
  Tensor margin;
  if (axis.isExact()) {
    auto [n, d] = axis.sourceOf(node, Expr::index(0, axis.output));
    margin = builder.iota(min(n, (axis.input - 1) * d - n), axis.output);
  } else {
    Tensor source = axis.sources(node);
    margin = minimum(source, builder.iota(axis.input - 1).cast(source.type()) - source);
  }
  return where((margin < 0).along(axis.number, y), node.real("extrapolation_value", 0), y);
}

Tensor resize(Node &node) {
  Tensor x = node.input(0);
  StringRef mode = node.choice("mode", {"nearest", "linear", "bilinear", "cubic"});
  llvm::SmallVector<ResizeAxis> axes = resizedAxes(node);
  Tensor y = mode == "nearest" ? x : x.real();
  for (const ResizeAxis &axis : axes)
    y = mode == "nearest" ? nearest(node, y, axis) : interpolate(node, y, axis, mode == "cubic");
  if (cropsAndResizes(node))
    for (const ResizeAxis &axis : axes)
      y = extrapolate(node, y, axis);
  return y.isFloat() && !x.isFloat() ? saturate(round(y), x.type()) : y.cast(x.type());
}

} // namespace

void addResizing(Registry &registry) {
  registry.add("Upsample", 1, resize);
  registry.add("Resize", 10, resize);
}

} // namespace corbel::importer
