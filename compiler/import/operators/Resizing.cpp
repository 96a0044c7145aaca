// Resize and Upsample, one axis at a time. Source coordinates are exact fractions of the output's
// index, so every tap is a view, and no rounding decides a tie.

#include "compiler/import/Registry.h"
#include "compiler/import/operators/Interpolation.h"

namespace corbel::importer {
namespace {

using llvm::StringRef;

/// Up to cubic, taps are added one by one, which fuses. Only antialiasing has more.
constexpr int64_t maxUnrolledTaps = 4;
/// The region of interest is rounded to as many decimals as a float has.
constexpr int64_t regionUnit = 10'000'000;

struct Ratio {
  Expr numerator, denominator;
};

struct Axis {
  int64_t number;
  Expr input, output;
  Ratio scale;
  /// The region of interest, in `regionUnit`s of the input.
  int64_t start = 0, end = regionUnit;
};

Ratio ratioOf(Expr a, Expr b) {
  if (mod(a, b) == 0 && b != 0)
    return {floorDiv(a, b), 1};
  return mod(b, a) == 0 && a != 0 ? Ratio{1, floorDiv(b, a)} : Ratio{a, b};
}

/// Before opset 11 there was no choice of coordinates or of rounding.
bool isLegacy(const Node &node) { return node.opset < 11; }

StringRef transformOf(const Node &node) {
  if (isLegacy(node))
    return "asymmetric";
  return node.choice("coordinate_transformation_mode",
                     {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                      "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
}

/// The input coordinate of output position `i`.
Ratio sourceOf(const Node &node, const Axis &axis, Expr i) {
  StringRef transform = transformOf(node);
  auto [p, q] = axis.scale;
  Expr steps = max(axis.output - 1, 1), isSeveral = node.builder.known.less(1, axis.output);
  if (transform == "asymmetric")
    return {i * q, p};
  if (transform == "align_corners")
    return {i * (axis.input - 1), steps};
  if (transform == "tf_crop_and_resize") {
    // A single output is taken from the middle.
    Expr halfSteps = 2 * i + 1 - isSeveral;
    return {(axis.input - 1) * (2 * steps * axis.start + halfSteps * (axis.end - axis.start)),
            2 * steps * regionUnit};
  }
  Expr center = (2 * i + 1) * q;
  if (transform == "tf_half_pixel_for_nn")
    return {center, 2 * p};
  if (transform == "half_pixel_symmetric")
    return {center - p + axis.input * p - axis.output * q, 2 * p};
  return {(center - p) * (transform == "pytorch_half_pixel" ? isSeveral : 1), 2 * p};
}

Expr clampTo(Expr position, Expr size) { return min(max(position, 0), size - 1); }

Tensor nearest(const Node &node, Tensor x, const Axis &axis) {
  Shape shape(x.shape());
  shape[axis.number] = axis.output;
  Index map = identityMap(shape);
  auto [n, d] = sourceOf(node, axis, map[axis.number]);
  StringRef rounding =
      node.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  if (isLegacy(node))
    rounding =
        isLess(axis.scale.numerator, axis.scale.denominator) == Answer::Yes ? "ceil" : "floor";
  Expr position = rounding == "floor"               ? floorDiv(n, d)
                  : rounding == "ceil"              ? ceilDiv(n, d)
                  : rounding == "round_prefer_ceil" ? floorDiv(2 * n + d, 2 * d)
                                                    : ceilDiv(2 * n - d, 2 * d);
  map[axis.number] = clampTo(position, axis.input);
  return x.view(shape, map);
}

/// How much antialiasing widens the filter.
double stretchOf(const Node &node, const Axis &axis) {
  auto [p, q] = axis.scale;
  if (!node.flag("antialias") || isLessEqual(q, p) == Answer::Yes || p == 0)
    return 1;
  check(p.isConstant() && q.isConstant(),
        "`antialias` needs a scale that is known at compile time");
  return double(q.offset()) / double(p.offset());
}

Tensor sumTaps(Tensor taps, Tensor weights, int64_t tapAxis) {
  int64_t count = taps.size(tapAxis).offset();
  if (count > maxUnrolledTaps)
    return (taps * weights.along(tapAxis - 1, taps)).sum(tapAxis).merge(tapAxis - 1, 2);
  Tensor total;
  for (int64_t tap : llvm::seq(count)) {
    Tensor values = taps.slice(tapAxis, tap, 1).merge(tapAxis - 1, 2);
    Tensor term = values * weights.slice(1, tap, 1).merge(0, 2).along(tapAxis - 1, values);
    total = total ? total + term : term;
  }
  return total;
}

Tensor interpolate(const Node &node, Tensor x, const Axis &axis, bool isCubic) {
  Builder &builder = node.builder;
  double stretch = stretchOf(node, axis);
  auto reach = int64_t(std::ceil((isCubic ? 2 : 1) * stretch));
  Shape table{axis.output, 2 * reach};
  Index at = identityMap(table);
  auto [n, d] = sourceOf(node, axis, at[0]);
  Expr offset = at[1] + 1 - reach, position = floorDiv(n, d) + offset;

  Tensor distance = abs(builder.iota(offset * d - mod(n, d), table).cast(x.type()) /
                        builder.iota(d).cast(x.type()));
  distance = stretch > 1 ? distance / stretch : distance;
  Tensor weights =
      isCubic ? cubicWeight(distance, node.real("cubic_coeff_a", -0.75)) : linearWeight(distance);
  if (node.flag("exclude_outside"))
    weights =
        where(equal(builder.iota(position - clampTo(position, axis.input), table), 0), weights, 0);
  if (node.flag("exclude_outside") || stretch > 1)
    weights = weights / weights.sum(1);

  Shape shape(x.shape());
  shape[axis.number] = table[1];
  shape.insert(shape.begin() + axis.number, table[0]);
  Index map = identityMap(shape);
  map[axis.number] = clampTo(position.at(IndexRef(map).slice(axis.number, 2)), axis.input);
  map.erase(map.begin() + axis.number + 1);
  return sumTaps(x.view(shape, map), weights, axis.number + 1);
}

Tensor extrapolate(const Node &node, Tensor y, const Axis &axis) {
  auto [n, d] = sourceOf(node, axis, Expr::index(0, axis.output));
  Tensor margin = node.builder.iota(min(n, (axis.input - 1) * d - n), axis.output);
  return where((margin < 0).along(axis.number, y), node.real("extrapolation_value", 0), y);
}

void applyScales(const Node &node, llvm::MutableArrayRef<Axis> axes,
                 llvm::ArrayRef<Fraction> scales) {
  check(scales.size() == axes.size(), "`scales` has {0} entries, not {1}", scales.size(),
        axes.size());
  for (auto [axis, scale] : llvm::zip_equal(axes, scales)) {
    node.builder.require(scale.numerator - 1, "a scale is not positive");
    axis.scale = {scale.numerator, scale.denominator};
    axis.output = floorDiv(axis.input * scale.numerator, scale.denominator);
  }
}

void applySizes(const Node &node, llvm::MutableArrayRef<Axis> axes, ShapeRef sizes) {
  check(sizes.size() == axes.size(), "`sizes` has {0} entries, not {1}", sizes.size(), axes.size());
  for (auto [axis, size] : llvm::zip_equal(axes, sizes)) {
    axis.output = size;
    axis.scale = ratioOf(size, axis.input);
    if (!axis.scale.denominator.isConstant() || axis.input == 0)
      node.builder.require(axis.input - min(size, 1), "axis {0} is empty, and cannot grow",
                           axis.number);
  }
  StringRef policy =
      node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy == "stretch" || axes.empty())
    return;
  Ratio common = axes.front().scale;
  for (const Axis &axis : axes) {
    Answer isSmaller = isLess(axis.scale.numerator * common.denominator,
                              common.numerator * axis.scale.denominator);
    check(isSmaller != Answer::Unknown,
          "`keep_aspect_ratio_policy` needs sizes that are known at compile time");
    if ((isSmaller == Answer::Yes) == (policy == "not_larger"))
      common = axis.scale;
  }
  for (Axis &axis : axes) {
    axis.scale = common;
    axis.output =
        floorDiv(2 * axis.input * common.numerator + common.denominator, 2 * common.denominator);
  }
}

void applyRegion(const Node &node, llvm::MutableArrayRef<Axis> axes) {
  llvm::SmallVector<double> region = node.realInput(1, "roi");
  check(region.size() == 2 * axes.size(), "`roi` has {0} entries, not {1}", region.size(),
        2 * axes.size());
  for (auto [position, axis] : llvm::enumerate(axes)) {
    axis.start = std::llround(region[position] * regionUnit);
    axis.end = std::llround(region[position + axes.size()] * regionUnit);
  }
}

llvm::SmallVector<Axis> axesOf(const Node &node, Tensor x) {
  Integers numbers = node.has("axes") ? node.integers("axes") : x.axesFrom(0);
  normalizeAxes(numbers, x.rank());
  auto axes = llvm::map_to_vector(numbers, [&](int64_t a) { return Axis{x.axis(a), x.size(a)}; });
  if (Tensor sizes = node.optionalInput(3); sizes && product(sizes.shape()) != 0) {
    applySizes(node, axes, node.shapeInput(3, "sizes"));
  } else if (node.has("scales")) {
    applyScales(node, axes, llvm::map_to_vector(node.reals("scales"), [&](double scale) {
                  return simplestFraction(scale, node.builder.getF32Type()).value_or(Fraction{});
                }));
  } else {
    applyScales(node, axes, node.fractionInput(isLegacy(node) ? 1 : 2, "scales"));
  }
  if (transformOf(node) == "tf_crop_and_resize")
    applyRegion(node, axes);
  return axes;
}

Tensor resize(Node &node) {
  Tensor x = node.input(0);
  StringRef mode = node.choice("mode", {"nearest", "linear", "bilinear", "cubic"});
  llvm::SmallVector<Axis> axes = axesOf(node, x);
  llvm::erase_if(axes, [](const Axis &axis) {
    return axis.output == axis.input && axis.scale.numerator == axis.scale.denominator &&
           axis.start == 0 && axis.end == regionUnit;
  });
  Tensor y = mode == "nearest" ? x : x.real();
  for (const Axis &axis : axes)
    y = mode == "nearest" ? nearest(node, y, axis) : interpolate(node, y, axis, mode == "cubic");
  if (transformOf(node) == "tf_crop_and_resize")
    for (const Axis &axis : axes)
      y = extrapolate(node, y, axis);
  return y.isFloat() && !x.isFloat() ? saturate(round(y), x.type()) : y.cast(x.type());
}

} // namespace

void addResizing(Registry &registry) {
  registry.add("Upsample", 7, resize, "known `scales`");
  registry.add("Resize", 10, resize, "known `roi`, `scales` and `sizes`");
}

} // namespace corbel::importer
