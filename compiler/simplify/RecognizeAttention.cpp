// The recognize-attention pass. From each softmax it follows the scores back to the product of
// queries and keys, and the weights on to the product with the values.

#include "compiler/Passes.h"
#include "compiler/simplify/Access.h"
#include "dialects/graph/Views.h"

using namespace mlir;
using namespace corbel::graph;

namespace corbel {

#define GEN_PASS_DEF_RECOGNIZEATTENTION
#include "compiler/Passes.h.inc"

using namespace simplify;

namespace {

/// The most operations between a product and the softmax, and the most scalings of its operands.
/// Exported models have up to six.
constexpr int maxSteps = 16;

/// An operation on the scores, as the operand through which they enter it.
using Step = OpOperand *;

/// Whether the operation passes every row on as it is: a reshape of the other axes, or a cast.
bool keepsRows(Operation *op) {
  if (auto view = dyn_cast<ViewOp>(op)) {
    ShapeRef from = shapeOf(view.getSource()), to = shapeOf(view);
    return !from.empty() && !to.empty() && from.back() == to.back() &&
           isReshapeMap(view.getMap(), from, to);
  }
  auto cast = dyn_cast<MapOp>(op);
  return cast && cast.getKind() == MapKind::Cast;
}

/// The operands through which scores may enter `op`.
SmallVector<unsigned, 2> scoreOperandsOf(Operation *op) {
  if (keepsRows(op))
    return {0};
  auto map = dyn_cast<MapOp>(op);
  if (!map)
    return {};
  if (std::optional<Scaling> scaling = asScaling(map))
    return {scaling->operand};
  switch (map.getKind()) {
  case MapKind::Add:
    return {0, 1};
  case MapKind::Sub:
    return {0};
  case MapKind::Select:
    return {1, 2};
  default:
    return {};
  }
}

/// Finds the product that `scores` come from, and appends the steps from there. No value on the way
/// has a second use, so the search visits none twice.
MatMulOp traceScores(Value scores, SmallVectorImpl<Step> &steps, int budget = maxSteps) {
  Operation *op = scores.getDefiningOp();
  if (!op || !scores.hasOneUse() || budget == 0)
    return {};
  for (unsigned number : scoreOperandsOf(op))
    if (MatMulOp product = traceScores(op->getOperand(number), steps, budget - 1)) {
      steps.push_back(&op->getOpOperand(number));
      return product;
    }
  return dyn_cast<MatMulOp>(op);
}

/// The `select(weights != weights, 0, weights)` that alone uses `weights`, if there is one.
MapOp zeroingOf(Value weights) {
  if (!weights.hasNUses(3))
    return {};
  for (Operation *user : weights.getUsers()) {
    auto select = dyn_cast<MapOp>(user);
    if (!select || select.getKind() != MapKind::Select)
      continue;
    auto test = select.getInputs()[0].getDefiningOp<MapOp>();
    if (test && test.getKind() == MapKind::Ne && test->hasOneUse() &&
        llvm::count(test.getInputs(), weights) == 2 && select.getInputs()[2] == weights &&
        floatSplatOf(select.getInputs()[1]) == 0.0)
      return select;
  }
  return {};
}

struct Spelling {
  MatMulOp scores, result;
  SmallVector<Step> steps;
  bool zeroUndefined = false;
  /// Every tensor from the first product's result to the second's left operand.
  SmallVector<Value> intermediates;
};

/// Follows the weights to the product that they are the left operand of.
void traceWeights(Value weights, Spelling &spelling) {
  for (int step = 0; step < maxSteps; ++step) {
    spelling.intermediates.push_back(weights);
    Operation *next = soleUserOf(weights);
    if (MapOp zeroing = zeroingOf(weights)) {
      spelling.zeroUndefined = true;
      next = zeroing;
    } else if (!next || !keepsRows(next)) {
      if (auto product = dyn_cast_or_null<MatMulOp>(next); product && product.getLhs() == weights)
        spelling.result = product;
      return;
    }
    weights = next->getResult(0);
  }
}

bool hasMatricesOf(Value tensor, Value other) {
  return shapeOf(tensor).take_back(2) == shapeOf(other).take_back(2);
}

std::optional<Spelling> match(SoftmaxOp softmax) {
  Spelling spelling;
  if (softmax.getAxes() != ArrayRef(rankOf(softmax) - 1))
    return std::nullopt;
  spelling.scores = traceScores(softmax.getSource(), spelling.steps);
  for (Step step : spelling.steps)
    spelling.intermediates.push_back(step->get());
  traceWeights(softmax, spelling);
  if (!spelling.scores || !spelling.result ||
      !hasMatricesOf(spelling.result.getLhs(), spelling.scores))
    return std::nullopt;

  // A detour through a wider type is what the kernel does anyway, but masks must fit the operands'.
  Type element = elementTypeOf(spelling.scores);
  auto isPrecise = [&](Value tensor) { return isAtLeastAsPrecise(elementTypeOf(tensor), element); };
  auto fits = [&](Step step) {
    Value result = step->getOwner()->getResult(0);
    return keepsRows(step->getOwner()) || asScaling(result) || elementTypeOf(result) == element;
  };
  if (elementTypeOf(spelling.result) != element ||
      !llvm::all_of(spelling.intermediates, isPrecise) || !llvm::all_of(spelling.steps, fits))
    return std::nullopt;
  return spelling;
}

/// Gathers the steps into `select(keep, scale × query × keyᵀ, 0) + bias`.
class AttentionBuilder {
public:
  explicit AttentionBuilder(Spelling &spelling)
      : spelling(spelling), builder(spelling.result), location(namesOf(spelling)) {
    // Where batch and heads are merged for the products, the masks index more simply apart.
    shape = shapeOf(spelling.scores);
    for (Value tensor : spelling.intermediates)
      if (rankOf(tensor) > int64_t(shape.size()) && hasMatricesOf(tensor, spelling.scores))
        shape = shapeOf(tensor);
  }

  Value build() {
    Value query = withBatch(withoutScale(spelling.scores.getLhs()), spelling.scores);
    Value key = withBatch(withoutScale(spelling.scores.getRhs()), spelling.scores);
    Value value = withBatch(spelling.result.getRhs(), spelling.result);
    key = transposeMatrices(builder, location, key);
    for (Step step : spelling.steps)
      apply(step);

    Shape result(shape);
    result.back() = shapeOf(value).back();
    Value attention =
        AttentionOp::create(builder, location, typeOf(query).with(result), query, key, value, bias,
                            keep, APFloat(scale), spelling.zeroUndefined, /*softcap=*/APFloat(0.0));
    return reshaped(attention, shapeOf(spelling.result));
  }

private:
  static Location namesOf(Spelling &spelling) {
    auto names = llvm::map_to_vector(spelling.intermediates, [](Value v) { return v.getLoc(); });
    names.push_back(spelling.result.getLoc());
    return FusedLoc::get(spelling.result.getContext(), names);
  }

  Value withoutScale(Value operand) {
    Access access(operand);
    for (int step = 0; step < maxSteps; ++step)
      if (std::optional<Scaling> scaling = asScaling(access.tensor)) {
        scale *= scaling->factor;
        access = access.operand(scaling->operand);
      }
    return access.materialize(builder, location, shapeOf(operand));
  }

  /// An operand of `product`, with the attention's batch axes.
  Value withBatch(Value operand, MatMulOp product) {
    auto behind = [&](ShapeRef other) {
      Shape result(other.drop_back(2));
      llvm::append_range(result, shapeOf(operand).take_back(2));
      return result;
    };
    return reshaped(broadcastTo(builder, location, operand, behind(shapeOf(product))),
                    behind(shape));
  }

  void apply(Step step) {
    if (keepsRows(step->getOwner()))
      return;
    auto op = cast<MapOp>(step->getOwner());
    unsigned number = step->getOperandNumber();
    auto input = [&](unsigned other) { return reshaped(op.getInputs()[other], shape); };
    if (std::optional<Scaling> scaling = asScaling(op)) {
      scale *= scaling->factor;
      if (bias)
        bias = compute(MapKind::Mul, {bias, splat(bias, scaling->factor)});
    } else if (op.getKind() == MapKind::Select) {
      Value condition = input(0), other = input(3 - number), kept = bias ? bias : splat(other, 0);
      if (number == 2)
        std::swap(kept, other);
      bias = compute(MapKind::Select, {condition, kept, other});
      if (number == 2)
        condition = compute(MapKind::Xor, {condition, splat(condition, 1)});
      keep = keep ? compute(MapKind::And, {keep, condition}) : condition;
    } else if (floatSplatOf(op.getInputs()[1 - number]) != 0.0) {
      Value term = input(1 - number);
      if (op.getKind() == MapKind::Sub)
        term = compute(MapKind::Neg, term);
      bias = bias ? compute(MapKind::Add, {bias, term}) : term;
    }
  }

  Value reshaped(Value tensor, ShapeRef to) {
    return shapeOf(tensor) == to ? tensor : reshape(builder, location, tensor, to);
  }
  Value compute(MapKind kind, ValueRange inputs) { return map(builder, location, kind, inputs); }
  Value splat(Value like, double number) { return splatLike(builder, location, like, number); }

  Spelling &spelling;
  OpBuilder builder;
  Location location;
  ShapeRef shape; ///< Of the scores.
  double scale = 1;
  Value bias, keep;
};

struct RecognizeAttention : impl::RecognizeAttentionBase<RecognizeAttention> {
  void runOnOperation() override {
    getOperation().walk([](SoftmaxOp softmax) {
      if (std::optional<Spelling> spelling = match(softmax))
        spelling->result.replaceAllUsesWith(AttentionBuilder(*spelling).build());
    });
    eraseUnused(getOperation());
  }
};

} // namespace
} // namespace corbel
