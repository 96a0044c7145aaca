// The recognize-norms pass: finds LayerNorm, RMSNorm and softmax that are spelled out. All three
// divide a tensor by a statistic of its own rows.

#include "compiler/Passes.h"
#include "compiler/simplify/Access.h"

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

/// Matches the operands of one quotient. Each `...Of` method returns the argument of the function
/// that it is named for, and nothing if its own argument is nothing or is something else.
class Matcher {
public:
  explicit Matcher(MapOp root) : root(root), shape(shapeOf(root)) {}

  /// Builds the operation that `numerator` and `other`, the root's operands, amount to.
  Value recognize(Value numerator, Value other) {
    Access factor = withoutCasts(Access(other));
    Match divisor = root.getKind() == MapKind::Div ? factor : reciprocalOf(factor);
    Match radicand =
        root.getKind() == MapKind::Mul && !divisor ? baseOf(factor, -0.5) : rootOf(divisor);
    return radicand ? recognizeNorm(numerator, *radicand) : recognizeSoftmax(numerator, divisor);
  }

private:
  Value recognizeNorm(Value y, const Access &radicand) {
    double epsilon = 0;
    Access variance = radicand;
    for (unsigned side : {0, 1})
      if (radicand.is(MapKind::Add))
        if (std::optional<double> number = floatSplatOf(operand(radicand, side).tensor)) {
          epsilon = *number;
          variance = operand(radicand, 1 - side);
        }
    if (!(epsilon >= 0) || !isSame(squareOf(meanOf(variance)), y))
      return {};
    Value x = minuendOf(y, [&](const Access &mean) { return meanOf(mean); });
    OpBuilder builder(root);
    return NormalizeOp::create(builder, location(), root.getType(), x ? x : y, *axes,
                               APFloat(epsilon), bool(x));
  }

  /// Without the subtraction of the maximum it would overflow where softmax does not.
  Value recognizeSoftmax(Value exponentials, const Match &divisor) {
    auto exp = exponentials.getDefiningOp<MapOp>();
    if (!exp || exp.getKind() != MapKind::Exp ||
        !isSame(reductionOf(divisor, Combiner::Sum), exponentials))
      return {};
    Value x = minuendOf(exp.getInputs()[0],
                        [&](const Access &top) { return reductionOf(top, Combiner::Max); });
    OpBuilder builder(root);
    return x ? SoftmaxOp::create(builder, location(), root.getType(), x, *axes) : Value();
  }

  /// `x` if `difference` is `x - statistic(x)`, else null.
  Value minuendOf(Value difference, function_ref<Match(const Access &)> statisticOf) {
    auto op = difference.getDefiningOp<MapOp>();
    if (!op || op.getKind() != MapKind::Sub)
      return {};
    Value x = op.getInputs()[0];
    return isSame(statisticOf(operand(Access(difference), 1)), x) ? x : Value();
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

  Match meanOf(const Access &x) {
    if (std::optional<Scaling> scaling = asScaling(x.tensor)) {
      Match terms = reductionOf(operand(x, scaling->operand), Combiner::Sum);
      std::optional<int64_t> size = terms ? count().asConstant() : std::nullopt;
      bool isMean = size && std::abs(scaling->factor * double(*size) - 1) <= countTolerance;
      return isMean ? terms : std::nullopt;
    }
    if (!x.is(MapKind::Div) && !x.is(MapKind::Mul))
      return std::nullopt;
    Match terms = reductionOf(operand(x, 0), Combiner::Sum);
    Match divisor = x.is(MapKind::Div) ? operand(x, 1) : reciprocalOf(operand(x, 1));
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
      Access source = x.operand(0);
      if (!isa<FloatType>(elementTypeOf(source.tensor)) ||
          !isAtLeastAsPrecise(elementTypeOf(x.tensor), elementTypeOf(root->getResult(0))))
        break;
      x = source;
    }
    return x;
  }

  Access operand(const Access &x, unsigned number) { return withoutCasts(x.operand(number)); }
  bool isSame(const Match &x, Value tensor) { return x == withoutCasts(Access(tensor)); }
  Expr count() const { return product(permute(shape, *axes)); }

  Location location() {
    names.push_back(root.getLoc());
    return FusedLoc::get(root.getContext(), names);
  }

  MapOp root;
  ShapeRef shape;
  std::optional<ArrayRef<int64_t>> axes;
  SmallVector<Location> names;
};

struct RecognizeNorms : impl::RecognizeNormsBase<RecognizeNorms> {
  void runOnOperation() override {
    getOperation().walk([](MapOp op) {
      bool multiplies = op.getKind() == MapKind::Mul;
      if ((!multiplies && op.getKind() != MapKind::Div) || !isa<FloatType>(elementTypeOf(op)))
        return;
      Value lhs = op.getInputs()[0], rhs = op.getInputs()[1];
      Value whole = Matcher(op).recognize(lhs, rhs);
      if (!whole && multiplies)
        whole = Matcher(op).recognize(rhs, lhs);
      if (whole)
        op.replaceAllUsesWith(whole);
    });
    eraseUnused(getOperation());
  }
};

} // namespace
} // namespace corbel
