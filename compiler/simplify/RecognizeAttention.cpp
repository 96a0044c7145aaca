// The recognize-attention pass. From each product it follows the weights back to a softmax, and the
// scores on to the product of queries and keys. It goes by the element that is read, so it does not
// matter how the views between them are spelled.

#include "compiler/Passes.h"
#include "compiler/simplify/Access.h"
#include "dialects/graph/Maps.h"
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
/// Adding a score to a number below this leaves the number as it is.
constexpr double absorbingFloor = -0x1p120;

/// What the run checks to be at least zero.
using Requirements = llvm::DenseSet<Expr>;

/// An operation on the scores: the operand through which they enter it, and the element of it.
struct Step {
  OpOperand *operand;
  Index index;
};

/// `weights` if `tensor` is `select(weights != weights, 0, weights)` and nothing else uses them.
Value beforeZeroing(Value tensor) {
  auto select = tensor.getDefiningOp<MapOp>();
  if (!select || select.getKind() != MapKind::Select || floatSplatOf(select.getInputs()[1]) != 0.0)
    return {};
  Value weights = select.getInputs()[2];
  auto test = select.getInputs()[0].getDefiningOp<MapOp>();
  bool isZeroing = test && test.getKind() == MapKind::Ne && test->hasOneUse() &&
                   llvm::count(test.getInputs(), weights) == 2 && weights.hasNUses(3);
  return isZeroing ? weights : Value();
}

/// A product whose operand `side` may be attention's weights. No value from the scores' product to
/// there has a second use, so the search visits none twice.
class Spelling {
public:
  Spelling(MatMulOp result, unsigned side, const Requirements &required)
      : result(result), isTransposed(side == 1), required(required),
        shape(shapeOf(result->getOperand(side))) {
    if (isTransposed)
      std::swap(shape.back(), shape[shape.size() - 2]);
  }

  bool match() {
    if ((isTransposed && rankOf(result.getRhs()) != rankOf(result)) || !trace())
      return false;
    // Where batch and heads are merged for the products, the masks index more simply apart.
    Shape merged = shape;
    for (Value tensor : intermediates)
      if (ShapeRef other = shapeOf(tensor); other.size() > shape.size() &&
                                            other.take_back(2) == ShapeRef(shape).take_back(2) &&
                                            product(other) == product(shape))
        shape = Shape(other);
    if (shape == merged || trace())
      return true;
    shape = merged;
    return trace();
  }

  MatMulOp result, scores;
  /// Whether the result is valuesᵀ × weightsᵀ.
  bool isTransposed;
  const Requirements &required;
  /// Of the weights, [batch..., queries, keys]. Every index here is in terms of its indices.
  Shape shape;
  /// The element of `scores`, and which of that product's operands the queries are.
  Index scoresIndex;
  unsigned querySide = 0;
  SmallVector<Step> steps;
  SmallVector<Value> intermediates;
  bool zeroUndefined = false;

private:
  Expr key() const { return identityMap(shape).back(); }
  Expr query() const { return identityMap(shape)[shape.size() - 2]; }

  bool trace() {
    steps.clear();
    intermediates.clear();
    ShapeRef batch = ShapeRef(shape).drop_back(2);
    Index index = delinearize(linearize(identityMap(batch), batch), shapeOf(result).drop_back(2));
    index.append({isTransposed ? key() : query(), isTransposed ? query() : key()});
    Value weights = result->getOperand(isTransposed);
    return weights.hasOneUse() && traceWeights(weights, index, maxSteps) && capsFirst() &&
           keepsPrecision();
  }

  bool traceWeights(Value weights, IndexRef index, int budget) {
    Operation *op = weights.getDefiningOp();
    if (!op || budget == 0)
      return false;
    bool isFound = false;
    if (auto softmax = dyn_cast<SoftmaxOp>(op)) {
      isFound = spansKeys(softmax, index) && traceScores(softmax.getSource(), index, maxSteps);
    } else if (Value defined = beforeZeroing(weights)) {
      zeroUndefined = true;
      isFound = traceWeights(defined, index, budget - 1);
    } else if (std::optional<Index> next = passedOn(op, index)) {
      isFound = op->getOperand(0).hasOneUse() && traceWeights(op->getOperand(0), *next, budget - 1);
    }
    intermediates.push_back(weights);
    return isFound;
  }

  /// The index into the operand, if `op` is a view or a cast.
  static std::optional<Index> passedOn(Operation *op, IndexRef index) {
    if (auto view = dyn_cast<ViewOp>(op); view && composesWith(view, index))
      return applyMap(view.getMap(), index);
    auto cast = dyn_cast<MapOp>(op);
    return cast && cast.getKind() == MapKind::Cast ? std::optional(Index(index)) : std::nullopt;
  }

  /// Whether the keys of one query are exactly one row of the softmax.
  bool spansKeys(SoftmaxOp softmax, IndexRef index) const {
    if (softmax.getAxes().size() != 1)
      return false;
    int64_t axis = softmax.getAxes().front();
    Expr excess = shapeOf(softmax)[axis] - shape.back();
    return index[axis] == key() &&
           !dependsOn(permute(index, otherAxes(axis, rankOf(softmax))), key()) &&
           (excess == 0 || (required.contains(excess) && required.contains(-excess)));
  }

  bool traceScores(Value tensor, IndexRef index, int budget) {
    Operation *op = tensor.getDefiningOp();
    if (!op || !tensor.hasOneUse() || budget == 0)
      return false;
    bool isFound = false;
    if (auto matmul = dyn_cast<MatMulOp>(op)) {
      isFound = !isMinifloat(elementTypeOf(matmul.getLhs())) && pairsQueriesWithKeys(matmul, index);
    } else if (std::optional<Index> next = passedOn(op, index)) {
      isFound = traceScores(op->getOperand(0), *next, budget - 1);
    } else if (auto map = dyn_cast<MapOp>(op)) {
      isFound = llvm::any_of(op->getOpOperands(), [&](OpOperand &operand) {
        if (!isStep(map, operand.getOperandNumber(), index) ||
            !traceScores(operand.get(), index, budget - 1))
          return false;
        steps.push_back({&operand, Index(index)});
        return true;
      });
    }
    if (isFound)
      intermediates.push_back(tensor);
    return isFound;
  }

  /// Whether attention can stand for `op`, with the scores as its operand `number`.
  bool isStep(MapOp op, unsigned number, IndexRef index) const {
    if (op.getKind() == MapKind::Select)
      return number > 0;
    if (op.getInputs().size() != 2)
      return op.getKind() == MapKind::Tanh;
    Value other = op.getInputs()[1 - number];
    auto scalesRows = [&] {
      return floatSplatOf(other) ? asScaling(op).has_value()
                                 : !dependsOn(Access(other, index).index, key());
    };
    switch (op.getKind()) {
    case MapKind::Add:
      return true;
    case MapKind::Sub:
      return number == 0;
    case MapKind::Mul:
      return scalesRows();
    case MapKind::Div:
      return number == 0 && scalesRows();
    case MapKind::Max:
      // Exporters clamp masked scores to the lowest float, which comes to clamping the mask.
      return floatSplatOf(other).value_or(0) <= absorbingFloor && !elementTypeOf(op).isF64();
    default:
      return false;
    }
  }

  /// Whether one operand of `matmul` is the same for all keys, and the other for all queries.
  bool pairsQueriesWithKeys(MatMulOp matmul, IndexRef index) {
    Index left(index.drop_back()), right(index.take_back(rankOf(matmul.getRhs())));
    right.erase(right.end() - 2);
    querySide = dependsOn(left, key()) || dependsOn(right, query());
    scores = matmul;
    scoresIndex = Index(index);
    return querySide == 0 || (!dependsOn(right, key()) && !dependsOn(left, query()));
  }

  /// The kernel caps the scores once, before any mask, and only a constant can scale the cap.
  bool capsFirst() const {
    bool isCapped = false, isMasked = false;
    for (const Step &step : steps) {
      auto op = cast<MapOp>(step.operand->getOwner());
      MapKind kind = op.getKind();
      bool scales = kind == MapKind::Mul || kind == MapKind::Div;
      if (kind == MapKind::Tanh ? isCapped || isMasked : isCapped && scales && !asScaling(op))
        return false;
      isCapped |= kind == MapKind::Tanh;
      isMasked |= kind != MapKind::Tanh && !scales;
    }
    return true;
  }

  /// A detour through a wider type is what the kernel does anyway, but masks must fit the
  /// operands'.
  bool keepsPrecision() {
    Type element = elementTypeOf(scores);
    auto isPrecise = [&](Value x) { return isAtLeastAsPrecise(elementTypeOf(x), element); };
    auto fits = [&](const Step &step) {
      Value x = step.operand->getOwner()->getResult(0);
      return asScaling(x) || elementTypeOf(x) == element;
    };
    return elementTypeOf(result) == element && llvm::all_of(intermediates, isPrecise) &&
           llvm::all_of(steps, fits);
  }
};

/// Gathers the steps into `select(keep, scale × query × keyᵀ, 0) + bias`.
class AttentionBuilder {
public:
  explicit AttentionBuilder(Spelling &spelling)
      : spelling(spelling), builder(spelling.result), location(namesOf(spelling)),
        shape(spelling.shape) {}

  Value build() {
    query = factor(spelling.querySide, shape.size() - 2);
    Value key = factor(1 - spelling.querySide, shape.size() - 1);
    for (const Step &step : spelling.steps)
      apply(step);

    MatMulOp result = spelling.result;
    Value value = upright(result->getOperand(!spelling.isTransposed));
    ShapeRef batch = shapeOf(result).drop_back(2);
    Expr queries = shape[shape.size() - 2], keys = shape.back(), width = shapeOf(value).back();
    value = broadcastTo(builder, location, value, matrices(batch, keys, width));
    value = reshaped(value, matrices(shape.drop_back(2), keys, width));
    Value attention = AttentionOp::create(
        builder, location, typeOf(query).with(matrices(shape.drop_back(2), queries, width)), query,
        key, value, bias, keep, APFloat(scale), spelling.zeroUndefined, APFloat(softcap));
    return upright(reshaped(attention, matrices(batch, queries, width)));
  }

private:
  static Location namesOf(Spelling &spelling) {
    auto names = llvm::map_to_vector(spelling.intermediates, [](Value v) { return v.getLoc(); });
    names.push_back(spelling.result.getLoc());
    return FusedLoc::get(spelling.result.getContext(), names);
  }

  static Shape matrices(ShapeRef batch, Expr rows, Expr columns) {
    Shape result(batch);
    result.append({rows, columns});
    return result;
  }

  /// `index`, in terms of a tensor of `to` whose rows are `axis` of the scores.
  Index rebased(IndexRef index, size_t axis, ShapeRef to) const {
    Index position = identityMap(to);
    Expr row = position[to.size() - 2];
    position.back() = position[to.size() - 2] = 0;
    position[axis] = row;
    return applyMap(index, position);
  }

  /// Operand `side` of the scores' product as [batch..., `axis` of the scores, depth], less its
  /// scalar factors.
  Value factor(unsigned side, size_t axis) {
    Value operand = spelling.scores->getOperand(side);
    Shape to = matrices(shape.drop_back(2), shape[axis], shapeOf(spelling.scores.getLhs()).back());
    Index index = rebased(IndexRef(spelling.scoresIndex).take_back(rankOf(operand)), axis, to);
    index[index.size() - 1 - side] = identityMap(to).back();
    Access access(operand, index);
    for (int step = 0; step < maxSteps; ++step)
      if (std::optional<Scaling> scaling = asScaling(access.tensor)) {
        scale *= scaling->factor;
        access = access.operand(scaling->operand);
      }
    return access.materialize(builder, location, to);
  }

  void apply(const Step &step) {
    auto op = cast<MapOp>(step.operand->getOwner());
    MapKind kind = op.getKind();
    unsigned number = step.operand->getOperandNumber();
    auto input = [&](unsigned other) {
      return view(builder, location, op.getInputs()[other], shape, step.index);
    };
    if (std::optional<Scaling> scaling = asScaling(op)) {
      scale *= scaling->factor;
      softcap *= std::abs(scaling->factor);
      if (bias)
        bias = compute(MapKind::Mul, {bias, splat(bias, scaling->factor)});
    } else if (kind == MapKind::Tanh) {
      softcap = 1;
    } else if (kind == MapKind::Select) {
      Value condition = input(0), other = input(3 - number), kept = bias ? bias : splat(other, 0);
      if (number == 2)
        std::swap(kept, other);
      bias = compute(MapKind::Select, {condition, kept, other});
      if (number == 2)
        condition = compute(MapKind::Xor, {condition, splat(condition, 1)});
      keep = keep ? compute(MapKind::And, {keep, condition}) : condition;
    } else if (kind == MapKind::Add || kind == MapKind::Sub) {
      if (floatSplatOf(op.getInputs()[1 - number]) == 0.0)
        return;
      Value term = input(1 - number);
      if (kind == MapKind::Sub)
        term = compute(MapKind::Neg, term);
      bias = bias ? compute(MapKind::Add, {bias, term}) : term;
    } else {
      if (bias)
        bias = compute(kind, {bias, input(1 - number)});
      if (kind == MapKind::Max)
        return;
      // A factor that is known only at run time is the same along a row, so the query takes it.
      Access row(op.getInputs()[1 - number], rebased(step.index, shape.size() - 2, shapeOf(query)));
      query = compute(kind, {query, row.materialize(builder, location, shapeOf(query))});
    }
  }

  /// Turns an operand or the result of the second product into attention's, or back.
  Value upright(Value tensor) {
    return spelling.isTransposed ? transposeMatrices(builder, location, tensor) : tensor;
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
  double scale = 1, softcap = 0;
  Value query, bias, keep;
};

struct RecognizeAttention : impl::RecognizeAttentionBase<RecognizeAttention> {
  void runOnOperation() override {
    Requirements required;
    for (RequireOp op : getOperation().getOps<RequireOp>())
      required.insert(op.getValue());
    getOperation().walk([&](MatMulOp product) {
      for (unsigned side : {0, 1})
        if (Spelling spelling(product, side, required); spelling.match())
          return product.replaceAllUsesWith(AttentionBuilder(spelling).build());
    });
    eraseUnused(getOperation());
  }
};

} // namespace
} // namespace corbel
