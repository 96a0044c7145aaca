// The decompose pass: spells out softmax, norms and attention, where no tiling will take them.

#include "compiler/Passes.h"
#include "compiler/simplify/Access.h"
#include "dialects/graph/Maps.h"
#include "dialects/graph/Views.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace corbel::graph;

namespace corbel {

#define GEN_PASS_DEF_DECOMPOSE
#include "compiler/Passes.h.inc"

using namespace simplify;

namespace {

class Decomposer {
public:
  Decomposer(Operation *op, bool keepTiled)
      : builder(op), location(op->getLoc()), keepTiled(keepTiled) {}

  Value spell(SoftmaxOp op) { return like(op, softmax(widen(op.getSource()), op.getAxes())); }

  Value spell(NormalizeOp op) {
    ArrayRef<int64_t> axes = op.getAxes();
    Value y = widen(op.getSource());
    // A large mean is not exact to the digits that remain, so what is left of it goes as well.
    for (int round = 0; round < (op.getCentered() ? 2 : 0); ++round)
      y = apply(MapKind::Sub, {y, repeat(mean(y, axes), y, axes)});
    Value variance = mean(apply(MapKind::Mul, {y, y}), axes);
    Value epsilon = splat(variance, op.getEpsilon().convertToDouble());
    Value deviation = apply(MapKind::Sqrt, apply(MapKind::Add, {variance, epsilon}));
    return like(op, apply(MapKind::Div, {y, repeat(deviation, y, axes)}));
  }

  Value spell(AttentionOp op) {
    Value query = widen(op.getQuery()),
          keys = transposeMatrices(builder, location, widen(op.getKey()));
    Value scores = MatMulOp::create(builder, location, query, keys);
    scores = apply(MapKind::Mul, {scores, splat(scores, op.getScale().convertToDouble())});
    if (double cap = op.getSoftcap().convertToDouble(); cap != 0) {
      scores = apply(MapKind::Tanh, apply(MapKind::Mul, {scores, splat(scores, 1 / cap)}));
      scores = apply(MapKind::Mul, {scores, splat(scores, cap)});
    }
    if (op.getKeep())
      scores = apply(MapKind::Select, {op.getKeep(), scores, splat(scores, 0)});
    if (op.getBias())
      scores = apply(MapKind::Add, {scores, widen(op.getBias())});
    Value weights = softmax(scores, rankOf(scores) - 1);
    if (op.getZeroMasked()) {
      int64_t keys = rankOf(scores) - 1;
      Value largest = repeat(reduce(Combiner::Max, scores, keys), scores, keys);
      Value isMasked = apply(MapKind::Eq, {largest, splat(largest, -HUGE_VAL)});
      weights = apply(MapKind::Select, {isMasked, splat(weights, 0), weights});
    }
    if (op.getZeroUndefined())
      weights = apply(MapKind::Select,
                      {apply(MapKind::Ne, {weights, weights}), splat(weights, 0), weights});
    return like(op, MatMulOp::create(builder, location, weights, widen(op.getValue())));
  }

private:
  Value softmax(Value x, ArrayRef<int64_t> axes) {
    if (keepTiled)
      return SoftmaxOp::create(builder, location, x.getType(), x, axes);
    Value largest = repeat(reduce(Combiner::Max, x, axes), x, axes);
    Value powers = apply(MapKind::Exp, apply(MapKind::Sub, {x, largest}));
    return apply(MapKind::Div, {powers, repeat(reduce(Combiner::Sum, powers, axes), x, axes)});
  }

  Value mean(Value x, ArrayRef<int64_t> axes) {
    Value total = reduce(Combiner::Sum, x, axes);
    Expr count = product(permute(shapeOf(x), axes));
    if (count.isConstant())
      return apply(MapKind::Div, {total, splat(total, double(count.offset()))});
    Value size = IotaOp::create(builder, location, typeOf(total).with(builder.getI64Type()), count);
    return apply(MapKind::Div, {total, like(total, size)});
  }

  Value reduce(Combiner combiner, Value x, ArrayRef<int64_t> axes) {
    return builder.createOrFold<ReduceOp>(location, combiner, x, axes);
  }
  Value repeat(Value statistic, Value x, ArrayRef<int64_t> axes) {
    return broadcastAlong(builder, location, statistic, shapeOf(x), axes);
  }
  Value widen(Value x) {
    return elementTypeOf(x).isF64() ? x : castTo(builder, location, x, builder.getF32Type());
  }
  /// `x` in the element type of `model`.
  Value like(Value model, Value x) { return castTo(builder, location, x, elementTypeOf(model)); }
  Value apply(MapKind kind, ValueRange inputs) { return map(builder, location, kind, inputs); }
  Value splat(Value model, double number) { return splatLike(builder, location, model, number); }

  OpBuilder builder;
  Location location;
  bool keepTiled;
};

bool hasTiling(Operation *op) {
  auto fits = [](Value tensor) {
    int64_t size = shapeOf(tensor).back().asConstant().value_or(0);
    return size > 0 && size <= maxHeadSize;
  };
  auto attention = dyn_cast<AttentionOp>(op);
  return !attention || (fits(attention.getKey()) && fits(attention.getValue()));
}

struct Decompose : impl::DecomposeBase<Decompose> {
  using Base::Base;

  void runOnOperation() override {
    getOperation().walk([&](Operation *op) {
      if (keepTiled && hasTiling(op))
        return;
      TypeSwitch<Operation *>(op).Case<SoftmaxOp, NormalizeOp, AttentionOp>([&](auto whole) {
        whole.replaceAllUsesWith(Decomposer(whole, keepTiled).spell(whole));
        whole.erase();
      });
    });
  }
};

} // namespace
} // namespace corbel
