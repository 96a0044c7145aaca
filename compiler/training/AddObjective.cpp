// The add-objective pass: the loss, and the labels that it needs.

#include "compiler/simplify/Access.h"
#include "compiler/training/Gradients.h"
#include "compiler/training/Passes.h"

using namespace mlir;

namespace corbel::training {

#define GEN_PASS_DEF_ADDOBJECTIVE
#include "compiler/training/Passes.h.inc"

namespace {

using graph::Combiner;

/// A position with this label does not count, as in PyTorch.
constexpr int64_t ignoredLabel = -100;

/// An input's sizes are numbers or symbols of inputs, so any other gets a symbol of its own.
Tensor addLabels(Step &step, ShapeRef wanted, Type element) {
  Shape shape(wanted);
  for (Expr &size : shape)
    if (!size.isConstant() && llvm::none_of(step.function.getArguments(), [&](Value input) {
          return llvm::is_contained(graph::shapeOf(input), size);
        }))
      size = step.b.freshSymbol("labels");
  Tensor labels = step.addInput("labels", shape, element);
  step.b.subject = "input " + quote(step.nameOf(labels));
  return labels;
}

void checkLabels(Step &step, Tensor labels, Expr classes) {
  Builder &b = step.b;
  // Ahead of the model, the check does not cut its steps in two.
  OpBuilder::InsertionGuard guard(b);
  if (classes.isConstant())
    b.setInsertionPointToStart(b.main);
  Tensor isValid = equal(labels, ignoredLabel) | ((labels >= 0) & (labels < b.iota(classes)));
  Tensor wrong = where(isValid, 0, labels);
  Tensor most = wrong.reduce(Combiner::Max, wrong.axesFrom(0)),
         least = wrong.reduce(Combiner::Min, wrong.axesFrom(0));
  step.require(where(most > 0, most, minimum(least, 0)),
               {0, std::max<int64_t>(classes.asConstant().value_or(0) - 1, 0)},
               llvm::formatv("{0}: a label is out of range for {1} classes", b.subject, classes));
}

/// If `y` is probabilities along `axis`, the scores that they came from. Else `y`.
Tensor beforeSoftmax(Tensor y, int64_t axis) {
  simplify::Access read(y.value());
  auto softmax = read.tensor.getDefiningOp<graph::SoftmaxOp>();
  if (!softmax || product(permute(graph::shapeOf(softmax), softmax.getAxes())) != y.size(axis))
    return y;
  for (int64_t other : otherAxes(softmax.getAxes(), graph::rankOf(softmax)))
    if (read.index[other].dependsOn(identityMap(y.shape())[axis]))
      return y;
  return Tensor(y.builder(), softmax.getSource()).view(y.shape(), read.index);
}

/// Classes are the last axis of scores or of a sequence, and the channels of an image.
Tensor crossEntropy(Step &step, Tensor logits) {
  check(logits.rank() > 0,
        "cross_entropy needs a score for each class, and the output is one number");
  int64_t axis = logits.rank() <= 3 ? logits.rank() - 1 : 1;
  check(logits.size(axis) != 1,
        "cross_entropy needs a score for each class, and the output {0} has "
        "one; for a single probability, make the loss an output of the model",
        logits);
  logits = beforeSoftmax(logits, axis).widen();

  Shape shape = permute(logits.shape(), otherAxes(axis, logits.rank()));
  Tensor labels = addLabels(step, shape, step.b.getI64Type());
  checkLabels(step, labels, logits.size(axis));
  labels = labels.conformTo(shape).unsqueeze(axis);

  Tensor shifted = logits - withoutGradient(logits.reduce(Combiner::Max, axis));
  Tensor chosen = where(equal(positionsAlong(logits, axis), labels), shifted, 0).sum(axis);
  Tensor counts = notEqual(labels, ignoredLabel);
  Integers all = logits.axesFrom(0);
  return where(counts, log(exp(shifted).sum(axis)) - chosen, 0).sum(all) /
         counts.cast(logits.type()).sum(all);
}

struct AddObjective : StepPass<impl::AddObjectiveBase<AddObjective>> {
  using StepPass::StepPass;

  void extend(Step &step) override {
    auto isOutput = [](const Step::Result &result) { return result.port.role != ownedRole; };
    auto outputs = llvm::filter_to_vector(step.results, isOutput);
    bool isBuiltIn = loss == "cross_entropy" || loss == "mse";
    const Step::Result *output =
        llvm::find_if(outputs, [&](auto &each) { return isBuiltIn || each.port.name == loss; });
    check(output != outputs.end(),
          "the loss {0} is not cross_entropy, mse or an output; the outputs are: {1}", quote(loss),
          runtime::join(outputs, [](auto &each) { return quote(each.port.name); }));
    Tensor y = output->tensor;
    if (!y.isFloat() || !output->port.role.empty()) {
      Operation *last = y.value().getDefiningOp();
      fail("the output {0}{1} is not a tensor of floats, so it has no gradient; --outputs can "
           "choose an earlier tensor",
           quote(output->port.name), last ? " of " + step.describe(last) : "");
    }

    step.enter("loss");
    if (loss == "cross_entropy")
      y = crossEntropy(step, y);
    else if (y = y.widen(); loss == "mse")
      y = square(y - addLabels(step, y.shape(), y.type()).conformTo(y.shape()));
    llvm::erase_if(step.results, isOutput);
    step.results.insert(step.results.begin(), {y.mean(y.axesFrom(0)).scalar(), {"loss"}});
  }
};

} // namespace
} // namespace corbel::training
