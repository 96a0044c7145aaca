// Reads the sizes, scales and region of a Resize, and maps its coordinates.

#include "compiler/import/operators/ResizeAxes.h"
#include "compiler/import/Checks.h"

namespace corbel::importer {
namespace {

using llvm::StringRef;
using Axes = llvm::MutableArrayRef<ResizeAxis>;

StringRef transformOf(const Node &node) {
  if (isLegacyResize(node))
    return "asymmetric";
  return node.choice("coordinate_transformation_mode",
                     {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                      "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
}

Tensor asReal(Builder &builder, Expr value) {
  return builder.iota(value).cast(builder.getF32Type());
}

/// The input coordinate of output position `i`, in expressions or in tensors. `lift` makes a
/// `Number` of an expression, and the region is in `unit`s.
template <typename Number, typename Lift>
Ratio<Number> transform(const Node &node, const ResizeAxis &axis, Lift lift, Number i,
                        Ratio<Number> scale, Number start, Number end, int unit) {
  StringRef name = transformOf(node);
  auto [p, q] = scale;
  Number input = lift(axis.input), steps = lift(max(axis.output - 1, 1));
  Number isSeveral = lift(node.builder.known.less(1, axis.output));
  if (name == "asymmetric")
    return {i * q, p};
  if (name == "align_corners")
    return {i * (input - 1), steps};
  if (name == "tf_crop_and_resize") {
    // A single output is taken from the middle.
    Number halfSteps = 2 * i + 1 - isSeveral;
    return {(input - 1) * (2 * steps * start + halfSteps * (end - start)), 2 * steps * unit};
  }
  Number center = (2 * i + 1) * q;
  if (name == "tf_half_pixel_for_nn")
    return {center, 2 * p};
  if (name == "half_pixel_symmetric")
    return {center - p + input * p - lift(axis.output) * q, 2 * p};
  return {name == "pytorch_half_pixel" ? (center - p) * isSeveral : center - p, 2 * p};
}

Ratio<Expr> ratioOf(Expr a, Expr b) {
  if (mod(a, b) == 0 && b != 0)
    return {floorDiv(a, b), 1};
  return mod(b, a) == 0 && a != 0 ? Ratio<Expr>{1, floorDiv(b, a)} : Ratio<Expr>{a, b};
}

/// An element of a vector of floats, as a float32 scalar.
Tensor elementOf(Tensor list, size_t position) {
  return list.slice(0, int64_t(position), 1).scalar().cast(list.builder().getF32Type());
}

/// The same as a fraction, if it follows from constants and shapes, though the others may not.
std::optional<Fraction> knownElementOf(Tensor list, size_t position) {
  KnownValues &known = list.builder().known;
  auto [source, offset] = KnownValues::originOf(list, int64_t(position));
  if (auto elements = known.elementsOf(source))
    return (*elements)[offset];
  if (std::optional<HostTensor> host = known.constant(source))
    return simplestFraction(host->floatAt(offset), list.type());
  return std::nullopt;
}

Tensor listOf(Tensor list, size_t count, StringRef role) {
  check(list.isFloat(), "`{0}` is not of floats", role);
  list.builder().unify(product(list.shape()), int64_t(count), "`{0}` has {1} entries, not {2}",
                       role, product(list.shape()), count);
  return list.reshape({int64_t(count)});
}

/// Gives each axis that has `scaleData` its size, which is rounded down after adding `bias`.
void readSizes(Builder &builder, Axes axes, double bias) {
  llvm::SmallVector<Tensor> sizes;
  auto fromData = llvm::make_filter_range(axes, [](auto &axis) { return bool(axis.scaleData); });
  llvm::SmallVector<Tensor> areValid;
  for (const ResizeAxis &axis : fromData) {
    Tensor size = floor(asReal(builder, axis.input) * axis.scaleData + bias);
    areValid.push_back(
        ((axis.scaleData > 0) & (size <= double(Expr::maxSymbolValue))).unsqueeze(0));
    sizes.push_back(size.cast(builder.getI64Type()).unsqueeze(0));
  }
  if (sizes.empty())
    return;
  requireAll(concat(areValid, 0), "one of `scales` is not positive, or is too large");
  Index read = builder.read(concat(sizes, 0), Expr::anySize, "scales");
  for (auto [axis, size] : llvm::zip(fromData, read))
    axis.output = size;
}

void applyScales(const Node &node, Axes axes, Tensor scales) {
  scales = listOf(scales, axes.size(), "scales");
  for (auto [position, axis] : llvm::enumerate(axes)) {
    if (std::optional<Fraction> scale = knownElementOf(scales, position)) {
      node.builder.require(scale->numerator - 1, "a scale is not positive");
      axis.scale = {scale->numerator, scale->denominator};
      axis.output = floorDiv(axis.input * scale->numerator, scale->denominator);
    } else {
      axis.scaleData = elementOf(scales, position);
    }
  }
  readSizes(node.builder, axes, 0);
}

/// The least or the greatest of the axes' scales, unless that depends on the run.
std::optional<Ratio<Expr>> extremeScale(Axes axes, bool least) {
  Ratio<Expr> extreme = axes.front().scale;
  for (const ResizeAxis &axis : axes.drop_front()) {
    Answer isSmaller = isLess(axis.scale.numerator * extreme.denominator,
                              extreme.numerator * axis.scale.denominator);
    if (isSmaller == Answer::Unknown)
      return std::nullopt;
    if ((isSmaller == Answer::Yes) == least)
      extreme = axis.scale;
  }
  return extreme;
}

void keepAspectRatio(Builder &builder, Axes axes, bool least) {
  if (std::optional<Ratio<Expr>> common = extremeScale(axes, least)) {
    auto [p, q] = *common;
    for (ResizeAxis &axis : axes) {
      axis.scale = *common;
      axis.output = floorDiv(2 * axis.input * p + q, 2 * q);
    }
    return;
  }
  Tensor common = axes.front().realScale(builder);
  for (const ResizeAxis &axis : axes.drop_front())
    common = (least ? minimum : maximum)(common, axis.realScale(builder));
  for (ResizeAxis &axis : axes)
    axis.scaleData = common;
  readSizes(builder, axes, 0.5);
}

void applySizes(const Node &node, Axes axes, ShapeRef sizes) {
  check(sizes.size() == axes.size(), "`sizes` has {0} entries, not {1}", sizes.size(), axes.size());
  for (auto [axis, size] : llvm::zip_equal(axes, sizes)) {
    axis.output = size;
    axis.scale = ratioOf(size, axis.input);
  }
  StringRef policy =
      node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy != "stretch" && !axes.empty())
    keepAspectRatio(node.builder, axes, policy == "not_larger");
  for (const ResizeAxis &axis : axes)
    if (!axis.scale.denominator.isConstant() || axis.input.isConstant())
      node.builder.require(axis.input - min(axis.output, 1), "axis {0} is empty, and cannot grow",
                           axis.number);
}

void applyRegion(const Node &node, Axes axes) {
  Tensor region = listOf(node.input(1), 2 * axes.size(), "roi");
  std::optional<HostTensor> host = node.builder.known.constant(region);
  auto inUnits = [&](size_t position) {
    double bound = host->floatAt(int64_t(position)) * ResizeAxis::regionUnit;
    check(std::abs(bound) <= Expr::maxSymbolValue, "`roi` is out of range");
    return Expr(std::llround(bound));
  };
  for (auto [position, axis] : llvm::enumerate(axes)) {
    if (host) {
      axis.start = inUnits(position);
      axis.end = inUnits(position + axes.size());
    } else {
      axis.startData = elementOf(region, position);
      axis.endData = elementOf(region, position + axes.size());
    }
  }
}

/// Upsample's scales were attributes before opset 9.
Tensor scalesOf(const Node &node) {
  llvm::SmallVector<float> scales;
  if (node.has("scales"))
    scales = llvm::to_vector_of<float>(node.reals("scales"));
  else if (node.opset < 7)
    scales = {1, 1, float(node.real("height_scale")), float(node.real("width_scale"))};
  else
    return node.input(isLegacyResize(node) ? 1 : 2);
  return node.builder.constant<float>(scales, {int64_t(scales.size())}, node.builder.getF32Type());
}

} // namespace

Tensor ResizeAxis::realScale(Builder &builder) const {
  return scaleData ? scaleData
                   : asReal(builder, scale.numerator) / asReal(builder, scale.denominator);
}

Ratio<Expr> ResizeAxis::sourceOf(const Node &node, Expr i) const {
  return transform(node, *this, std::identity(), i, scale, start, end, regionUnit);
}

Tensor ResizeAxis::sources(const Node &node) const {
  Builder &builder = node.builder;
  auto lift = [&](Expr value) { return asReal(builder, value); };
  Tensor i = builder.iota(Expr::index(0, output), output).cast(builder.getF32Type());
  auto [n, d] = transform(node, *this, lift, i, {realScale(builder), lift(1)},
                          startData ? startData : lift(start) / regionUnit,
                          endData ? endData : lift(end) / regionUnit, 1);
  // What only rounding keeps off a whole or a half is put there, as those decide between pixels.
  constexpr double roundingError = 0x1p-22;
  Tensor source = n / d, tie = round(2 * source) * 0.5;
  return where(abs(source - tie) <= abs(tie) * roundingError, tie, source);
}

bool cropsAndResizes(const Node &node) { return transformOf(node) == "tf_crop_and_resize"; }

llvm::SmallVector<ResizeAxis> resizedAxes(const Node &node) {
  Tensor x = node.input(0);
  Integers numbers = node.has("axes") ? node.integers("axes") : x.axesFrom(0);
  normalizeAxes(numbers, x.rank());
  auto axes = llvm::map_to_vector(
      numbers, [&](int64_t a) { return ResizeAxis{.number = x.axis(a), .input = x.size(a)}; });
  if (Tensor sizes = node.optionalInput(3); sizes && product(sizes.shape()) != 0)
    applySizes(node, axes, node.shapeInput(3, "sizes"));
  else
    applyScales(node, axes, scalesOf(node));
  if (cropsAndResizes(node))
    applyRegion(node, axes);
  llvm::erase_if(axes, [](const ResizeAxis &axis) {
    return axis.isExact() && axis.output == axis.input &&
           axis.scale.numerator == axis.scale.denominator && axis.start == 0 &&
           axis.end == ResizeAxis::regionUnit;
  });
  return axes;
}

} // namespace corbel::importer
