// The differentiate pass: visits the operations from the last to the first, and hands each one's
// gradient to its operands.

#include "compiler/training/Gradients.h"
#include "compiler/training/Passes.h"
#include "dialects/graph/Precision.h"

using namespace mlir;

namespace corbel::training {

#define GEN_PASS_DEF_DIFFERENTIATE
#include "compiler/training/Passes.h.inc"

namespace {

using namespace graph;

/// Whether a small change of the operands leaves the result as it is, almost everywhere.
bool isFlat(Operation *op, Value result) {
  auto map = dyn_cast<MapOp>(op);
  return !isa<FloatType>(elementTypeOf(result)) || op->hasAttr(constantAttribute) ||
         (map &&
          llvm::is_contained({MapKind::Floor, MapKind::Ceil, MapKind::Round}, map.getKind()));
}

class Backward {
public:
  explicit Backward(Step &step)
      : step(step), b(step.b), forward(llvm::make_pointer_range(*b.main)),
        loss(step.results.front().tensor) {}

  void run() {
    SmallVector<Tensor> parameters = step.parameters();
    check(!parameters.empty(),
          "there is nothing to train: no initializer of floats is both read and not frozen");
    varying.insert(parameters.begin(), parameters.end());
    for (Operation *op : forward)
      if (llvm::any_of(op->getOperands(), [&](Value x) { return varying.contains(x); }))
        for (Value result : op->getResults())
          if (!isFlat(op, result))
            varying.insert(result);

    gradients[loss] = b.splat(1, loss.type(), loss.shape());
    causes.insert(loss);
    for (Operation *op : llvm::reverse(forward))
      visit(op);

    size_t before = step.results.size();
    for (Tensor parameter : parameters)
      if (Tensor g = gradients.lookup(parameter))
        step.results.push_back({g, {step.nameOf(parameter), gradientRole}});
      else if (causes.contains(parameter))
        blame(parameter);
    check(step.results.size() > before, "the loss does not depend on any parameter");
  }

private:
  void visit(Operation *op) {
    b.location = op->getLoc();
    for (Value result : op->getResults()) {
      if (causes.contains(result))
        causes.insert_range(op->getOperands());
      Tensor g = gradients.lookup(result);
      if (!g || !varying.contains(result))
        continue;
      for (auto [number, operand] : llvm::enumerate(op->getOperands())) {
        if (!varying.contains(operand))
          continue;
        Tensor part = ruleFor(op, number, g);
        if (!part)
          fail("{0} has no gradient; freeze the parameters that come before it", step.describe(op));
        part = part.cast(elementTypeOf(operand));
        Tensor &sum = gradients[operand];
        sum = sum ? sum + part : part;
      }
    }
  }

  static Tensor ruleFor(Operation *op, unsigned operand, Tensor g) {
    return TypeSwitch<Operation *, Tensor>(op)
        .Case<MapOp, ViewOp, PadOp, ConcatOp, PlaceOp, GatherOp, ScatterOp, PackOp, MatMulOp,
              ConvOp, AttentionOp, ReduceOp, ScanOp, WindowOp, SoftmaxOp, NormalizeOp>(
            [&](auto typed) { return gradient(typed, operand, g); })
        .Default(Tensor());
  }

  /// The parameter reaches the loss, but only through flat operations. Names the first.
  void blame(Value parameter) {
    DenseSet<Value> reached{parameter};
    for (Operation *op : forward)
      if (llvm::any_of(op->getOperands(), [&](Value x) { return reached.contains(x); }))
        for (Value result : op->getResults()) {
          if (causes.contains(result) && isFlat(op, result))
            fail("{0} has no gradient, so {1} cannot be trained; freeze it", step.describe(op),
                 quote(step.nameOf(parameter)));
          reached.insert(result);
        }
  }

  Step &step;
  Builder &b;
  SmallVector<Operation *> forward;
  Tensor loss;
  /// What a small change of a parameter changes, and what the loss is computed from.
  DenseSet<Value> varying, causes;
  DenseMap<Value, Tensor> gradients;
};

/// A sum over a batch of images has too few results to share among threads, so each image gets a
/// sum of its own first. That rounds less, too.
void sumImagesApart(Builder &b, ReduceOp op) {
  ArrayRef<int64_t> axes = op.getAxes();
  if (op.getCombiner() != Combiner::Sum || axes.size() < 3 || axes.front() != 0 || rankOf(op) == 0)
    return;
  b.setInsertionPoint(op);
  b.location = op.getLoc();
  Tensor each = total({b, op.getSource()}, axes.drop_front());
  op.getSourceMutable().set(each);
  op.setAxes({0});
}

struct Differentiate : StepPass<impl::DifferentiateBase<Differentiate>> {
  void extend(Step &step) override {
    // Quantised weights meet activations that are not rounded, as the gradients assume.
    for (auto op : step.function.getOps<MatMulOp>())
      op->removeAttr(blockwiseAttribute);
    Backward(step).run();
    for (auto op : step.function.getOps<ReduceOp>())
      sumImagesApart(step.b, op);
  }
};

} // namespace
} // namespace corbel::training
