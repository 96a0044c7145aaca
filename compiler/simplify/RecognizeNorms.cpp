// The recognize-norms pass: finds LayerNorm, RMSNorm and softmax that are spelled out. All three
// divide a tensor by a statistic of its own rows.

#include "compiler/Passes.h"
#include "compiler/simplify/Access.h"
#include "dialects/graph/Maps.h"
#include "dialects/graph/Views.h"

using namespace mlir;
using namespace corbel::graph;

namespace corbel {

#define GEN_PASS_DEF_RECOGNIZENORMS
#include "compiler/Passes.h.inc"

using namespace simplify;

namespace {

using Match = std::optional<Access>;

/// A factor is 1 / count if it is this close: it may have been rounded to f32 on its way.
constexpr double countTolerance = 0x1p-22;
/// No spelling has a longer run of casts; the limit keeps matching linear.
constexpr int maxCasts = 3;

/// An operation that may be regrouped, and its inverse.
struct Group {
  MapKind combine, invert;
};
constexpr Group sums{MapKind::Add, MapKind::Sub}, products{MapKind::Mul, MapKind::Div};

/// A term of a sum, or a factor of a product.
struct Part {
  Access value;
  bool isInverted = false;

  bool operator==(const Part &) const = default;
};
using Parts = SmallVector<Part, 4>;

/// The two operands of `whole`, if it belongs to the group.
Parts split(const Part &whole, Group group) {
  bool inverts = whole.value.is(group.invert);
  if (!inverts && !whole.value.is(group.combine))
    return {};
  return {{whole.value.operand(0), whole.isInverted},
          {whole.value.operand(1), whole.isInverted != inverts}};
}

/// Removes the first part that is wanted, or else the first such operand of a part. That is as deep
/// as a learned scale or bias hides one.
bool take(Parts &parts, Group group, function_ref<bool(const Part &)> isWanted) {
  if (auto *found = llvm::find_if(parts, isWanted); found != parts.end()) {
    parts.erase(found);
    return true;
  }
  for (Part &part : parts) {
    Parts operands = split(part, group);
    for (size_t i = 0; i < operands.size(); ++i)
      if (isWanted(operands[i])) {
        part = operands[1 - i];
        return true;
      }
  }
  return false;
}

/// Matches the operation at which a norm or a softmax may end. Each `...Of` method returns the
/// argument of the function that it is named for, and nothing if its own argument is nothing or is
/// something else.
class Matcher {
public:
  explicit Matcher(Operation *op) : root(op->getResult(0)), builder(op), shape(shapeOf(root)) {}

  /// `y / deviation(y)`, among any other factors.
  Value recognizeNorm() {
    Parts factors = split({Access(root)}, products);
    auto isNumerator = [&](const Part &part) {
      Access y = withoutCasts(part.value);
      return !part.isInverted && (isCentered ? uncenteredOf(y) : y) == source;
    };
    if (!takeDeviation(factors) || !take(factors, products, isNumerator))
      return {};
    return join(normalize(), factors, products);
  }

  /// `x × s - mean(x) × s`, where `s` has the factor `1 / deviation(x)`, as TensorFlow writes it.
  Value recognizeDistributedNorm() {
    Parts terms = split({Access(root)}, sums), scales;
    auto isScaledSource = [&](const Part &term) {
      scales = split({term.value}, products);
      return !term.isInverted && takeDeviation(scales) && isCentered &&
             take(scales, products, [&](const Part &part) {
               return !part.isInverted && withoutCasts(part.value) == source;
             });
    };
    auto isScaledMean = [&](const Part &term) {
      Parts factors = split({term.value}, products);
      auto isMean = [&](const Part &part) {
        Access mean = withoutCasts(part.value);
        bool isNegated = mean.is(MapKind::Neg);
        return !part.isInverted && isNegated != term.isInverted &&
               meanOf(isNegated ? operand(mean, 0) : mean) == source;
      };
      return take(factors, products, [&](const Part &part) { return part == deviation; }) &&
             take(factors, products, isMean) && factors == scales;
    };
    if (!take(terms, sums, isScaledSource) || !take(terms, sums, isScaledMean))
      return {};
    return join(join(normalize(), scales, products), terms, sums);
  }

  /// Without the subtraction of the maximum it would overflow where softmax does not.
  Value recognizeSoftmax() {
    Parts factors = split({Access(root)}, products);
    Match exponentials;
    auto isTotal = [&](const Part &part) {
      restart();
      return bool(exponentials = reductionOf(divisorOf(part), Combiner::Sum));
    };
    auto isNumerator = [&](const Part &part) {
      return !part.isInverted && part.value == exponentials;
    };
    if (!take(factors, products, isTotal) || !exponentials->is(MapKind::Exp) ||
        !take(factors, products, isNumerator))
      return {};
    Match x = unshiftedOf(exponentials->operand(0));
    return x ? join(softmax(*x), factors, products) : Value();
  }

  /// A softmax subtracts the maximum itself.
  Value recognizeShift(SoftmaxOp op) {
    axes = op.getAxes();
    Match x = unshiftedOf(Access(op.getSource()));
    return x ? softmax(*x) : Value();
  }

private:
  /// Removes a division by `sqrt(variance + epsilon)`, and notes what that is the variance of.
  bool takeDeviation(Parts &factors) {
    return take(factors, products, [&](const Part &part) {
      restart();
      deviation = part;
      Match divisor = divisorOf(part);
      Match radicand = divisor ? rootOf(divisor) : baseOf(withoutCasts(part.value), -0.5);
      return radicand && matchVariance(*radicand) && epsilon >= 0;
    });
  }

  bool matchVariance(const Access &radicand) {
    epsilon = 0;
    Access variance = radicand;
    if (auto sum = withNumber(variance, MapKind::Add))
      std::tie(variance, epsilon) = *sum;
    if (auto clamped = withNumber(variance, MapKind::Max); clamped && clamped->second == 0)
      variance = clamped->first;

    isCentered = variance.is(MapKind::Sub);
    if (isCentered) {
      source = squareOf(meanOf(operand(variance, 0)));
      return source && meanOf(squareOf(operand(variance, 1))) == source;
    }
    source = squareOf(meanOf(variance));
    if (Match x = source ? uncenteredOf(*source) : std::nullopt) {
      source = x;
      isCentered = true;
    }
    return source.has_value();
  }

  /// `x` if `y` is `x - mean(x)`.
  Match uncenteredOf(const Access &y) {
    return y.is(MapKind::Sub) && meanOf(operand(y, 1)) == operand(y, 0) ? operand(y, 0) : Match();
  }

  /// `x` if `y` is `x - max(x)`.
  Match unshiftedOf(const Access &y) {
    bool isShift = y.is(MapKind::Sub) && reductionOf(operand(y, 1), Combiner::Max) == operand(y, 0);
    return isShift ? y.operand(0) : Match();
  }

  /// The other operand and the number, if `x` is this function of a splat.
  std::optional<std::pair<Access, double>> withNumber(const Access &x, MapKind kind) {
    if (x.is(kind))
      for (unsigned side : {0, 1})
        if (std::optional<double> number = floatSplatOf(operand(x, side).tensor))
          return {{operand(x, 1 - side), *number}};
    return std::nullopt;
  }

  Match divisorOf(const Part &factor) {
    Access x = withoutCasts(factor.value);
    return factor.isInverted ? x : reciprocalOf(x);
  }

  Match reciprocalOf(const Access &x) {
    if (x.is(MapKind::Div) && floatSplatOf(operand(x, 0).tensor) == 1.0)
      return operand(x, 1);
    return baseOf(x, -1);
  }

  Match baseOf(const Access &x, double exponent) {
    if (x.is(MapKind::Pow) && floatSplatOf(operand(x, 1).tensor) == exponent)
      return operand(x, 0);
    return std::nullopt;
  }

  Match rootOf(const Match &x) {
    if (!x)
      return std::nullopt;
    return x->is(MapKind::Sqrt) ? operand(*x, 0) : baseOf(*x, 0.5);
  }

  Match squareOf(const Match &x) {
    if (!x)
      return std::nullopt;
    return x->is(MapKind::Mul) && operand(*x, 0) == operand(*x, 1) ? operand(*x, 0) : baseOf(*x, 2);
  }

  Match meanOf(const Match &x) {
    if (!x)
      return std::nullopt;
    if (std::optional<Scaling> scaling = asScaling(x->tensor)) {
      Match terms = reductionOf(operand(*x, scaling->operand), Combiner::Sum);
      std::optional<int64_t> size = terms ? count().asConstant() : std::nullopt;
      bool isMean = size && std::abs(scaling->factor * double(*size) - 1) <= countTolerance;
      return isMean ? terms : std::nullopt;
    }
    if (!x->is(MapKind::Div) && !x->is(MapKind::Mul))
      return std::nullopt;
    Match terms = reductionOf(operand(*x, 0), Combiner::Sum);
    Match divisor = x->is(MapKind::Div) ? operand(*x, 1) : reciprocalOf(operand(*x, 1));
    if (!terms || !divisor || !divisor->is(MapKind::Cast))
      return std::nullopt;
    auto size = divisor->operand(0).tensor.getDefiningOp<IotaOp>();
    return size && size.getValue() == count() ? terms : std::nullopt;
  }

  /// Each element must read the statistic of its own row, over the same axes as any before.
  Match reductionOf(const Match &x, Combiner combiner) {
    auto op = x ? x->tensor.getDefiningOp<ReduceOp>() : ReduceOp();
    if (!op || op.getCombiner() != combiner || shapeOf(op.getSource()) != shape ||
        (axes && *axes != op.getAxes()) ||
        x->index != permute(identityMap(shape), otherAxes(op.getAxes(), rankOf(root))))
      return std::nullopt;
    axes = op.getAxes();
    names.push_back(op.getLoc());
    return withoutCasts(Access(op.getSource()));
  }

  /// Skips casts that round no more than the root's own type does.
  Access withoutCasts(Access x) const {
    for (int i = 0; i < maxCasts && x.is(MapKind::Cast); ++i) {
      Access wider = x.operand(0);
      if (!isa<FloatType>(elementTypeOf(wider.tensor)) ||
          !isAtLeastAsPrecise(elementTypeOf(x.tensor), elementTypeOf(root)))
        break;
      x = wider;
    }
    return x;
  }

  Access operand(const Access &x, unsigned number) { return withoutCasts(x.operand(number)); }
  Expr count() const { return product(permute(shape, *axes)); }

  /// Forgets the reductions that a failed attempt has seen.
  void restart() {
    axes.reset();
    names.clear();
  }

  Location location() {
    names.push_back(root.getLoc());
    return FusedLoc::get(root.getContext(), names);
  }

  Value normalize() {
    Value x = source->materialize(builder, root.getLoc(), shape);
    if (!isAtLeastAsPrecise(elementTypeOf(x), elementTypeOf(root)))
      x = castTo(builder, root.getLoc(), x, elementTypeOf(root));
    x = NormalizeOp::create(builder, location(), x.getType(), x, *axes, APFloat(epsilon),
                            isCentered);
    return castTo(builder, root.getLoc(), x, elementTypeOf(root));
  }

  Value softmax(const Access &scores) {
    Value x = scores.materialize(builder, root.getLoc(), shape);
    return SoftmaxOp::create(builder, location(), x.getType(), x, *axes);
  }

  /// `x` combined with the parts that are left.
  Value join(Value x, const Parts &parts, Group group) {
    for (const Part &part : parts)
      x = map(builder, root.getLoc(), part.isInverted ? group.invert : group.combine,
              {x, part.value.materialize(builder, root.getLoc(), shape)});
    return x;
  }

  Value root;
  OpBuilder builder;
  ShapeRef shape;
  std::optional<ArrayRef<int64_t>> axes;
  SmallVector<Location> names;

  /// The factor that holds the variance, and what that is the variance of.
  std::optional<Part> deviation;
  Match source;
  bool isCentered = false;
  double epsilon = 0;
};

Value recognize(Operation *op) {
  if (auto softmax = dyn_cast<SoftmaxOp>(op))
    return Matcher(op).recognizeShift(softmax);
  auto map = dyn_cast<MapOp>(op);
  if (!map || !isa<FloatType>(elementTypeOf(map)))
    return {};
  if (map.getKind() == MapKind::Add || map.getKind() == MapKind::Sub)
    return Matcher(op).recognizeDistributedNorm();
  Value norm = Matcher(op).recognizeNorm();
  return norm ? norm : Matcher(op).recognizeSoftmax();
}

struct RecognizeNorms : impl::RecognizeNormsBase<RecognizeNorms> {
  void runOnOperation() override {
    getOperation().walk([](Operation *op) {
      if (Value whole = recognize(op))
        op->getResult(0).replaceAllUsesWith(whole);
    });
    eraseUnused(getOperation());
  }
};

} // namespace
} // namespace corbel
