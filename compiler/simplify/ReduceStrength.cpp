// The reduce-strength pass: cheaper forms of division and pow by a splat.

#include "compiler/Passes.h"
#include "compiler/simplify/Access.h"
#include "compiler/simplify/Analysis.h"
#include "dialects/graph/Maps.h"
#include "dialects/graph/Views.h"

using namespace mlir;
using namespace corbel::graph;

namespace corbel {

#define GEN_PASS_DEF_REDUCESTRENGTH
#include "compiler/Passes.h.inc"

using namespace simplify;

namespace {

/// Each multiplication rounds, so a higher power would be off by more than a few ulp.
constexpr double maxMultipliedExponent = 4;

class Reducer {
public:
  Reducer(MapOp op, bool mustBeExact)
      : builder(op), location(op.getLoc()), x(op.getInputs()[0]), mustBeExact(mustBeExact) {}

  Value divideBy(double divisor) {
    APFloat number = cast<FloatAttr>(numberOf(elementTypeOf(x), divisor)).getValue();
    APFloat reciprocal = APFloat::getOne(number.getSemantics());
    bool isExact = reciprocal.divide(number, APFloat::rmNearestTiesToEven) == APFloat::opOK;
    if (!reciprocal.isNormal() || !(isExact || mayRoundTwice()))
      return {};
    return apply(MapKind::Mul, {x, splat(reciprocal.convertToDouble())});
  }

  Value raiseTo(double exponent) {
    if (exponent == 0)
      return splat(1);
    if (exponent == -1)
      return apply(MapKind::Div, {splat(1), x});
    if (exponent == 0.5)
      return root();
    if (exponent == -0.5 && mayRoundTwice())
      return apply(MapKind::Div, {splat(1), root()});
    bool isSmallPower =
        exponent > 0 && exponent <= maxMultipliedExponent && exponent == std::trunc(exponent);
    if (!isSmallPower || (exponent > 2 && mustBeExact))
      return {};
    Value power = x;
    for (int n = 1; n < exponent; ++n)
      power = apply(MapKind::Mul, {power, x});
    return power;
  }

private:
  /// The reciprocal of a 16-bit float would be off by far more than an ulp of f32, and always in
  /// the same direction.
  bool mayRoundTwice() const {
    return !mustBeExact && elementTypeOf(x).getIntOrFloatBitWidth() >= 32;
  }

  /// Unlike sqrt, pow gives 0 for -0 and infinity for -infinity.
  Value root() {
    Value isLowest = apply(MapKind::Eq, {x, splat(-HUGE_VAL)});
    Value ordinary = apply(MapKind::Abs, apply(MapKind::Sqrt, x));
    return apply(MapKind::Select, {isLowest, splat(HUGE_VAL), ordinary});
  }

  Value apply(MapKind kind, ValueRange inputs) { return map(builder, location, kind, inputs); }
  Value splat(double value) { return splatLike(builder, location, x, value); }

  OpBuilder builder;
  Location location;
  Value x;
  bool mustBeExact;
};

struct ReduceStrength : impl::ReduceStrengthBase<ReduceStrength> {
  void runOnOperation() override {
    ValueSet exact = findExactValues(getOperation());
    getOperation().walk([&](MapOp op) {
      std::optional<double> number = floatSplatOf(op.getInputs().back());
      if (!number || (op.getKind() != MapKind::Div && op.getKind() != MapKind::Pow))
        return;
      Reducer reducer(op, exact.contains(op));
      if (Value cheaper =
              op.getKind() == MapKind::Div ? reducer.divideBy(*number) : reducer.raiseTo(*number))
        op.replaceAllUsesWith(cheaper);
    });
    eraseUnused(getOperation());
  }
};

} // namespace
} // namespace corbel
