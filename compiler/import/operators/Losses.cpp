// Classification losses.

#include "compiler/import/Registry.h"

namespace corbel::importer {

/// `logs` is [batch, classes, ...]. The targets and the classes' weights are inputs 1 and 2.
static Tensor negativeLogLikelihood(Node &node, Tensor logs) {
  Integers others = otherAxes(1, logs.withRankAtLeast(2).rank());
  Tensor targets = node.input(1).conformTo(permute(logs.shape(), others));
  Tensor counted = node.builder.splat(1, node.builder.getI1Type(), targets.shape());
  if (node.has("ignore_index")) {
    counted =
        notEqual(targets, node.builder.iota(node.integer("ignore_index")).cast(targets.type()));
    targets = where(counted, targets, 0);
  }
  Tensor weights = counted.cast(logs.type());
  if (Tensor given = node.optionalInput(2))
    weights = where(counted, take(given.conformTo(logs.size(1)), 0, targets).widen(), 0);
  Tensor losses =
      where(counted, -gather(logs, 1, targets, identityMap(targets.shape())) * weights, 0);

  llvm::StringRef reduction = node.choice("reduction", {"mean", "sum", "none"});
  if (reduction == "none")
    return losses;
  auto total = [](Tensor x) { return x.sum(x.axesFrom(0)).scalar(); };
  return reduction == "sum" ? total(losses) : total(losses) / total(weights);
}

static Results crossEntropy(Node &node) {
  Tensor scores = node.input(0), logs = logSoftmax(scores.widen(), scores.axis(1));
  return {negativeLogLikelihood(node, logs).cast(scores.type()), logs.cast(scores.type())};
}

void addLosses(Registry &registry) {
  registry.addFormula("NegativeLogLikelihoodLoss", 12, negativeLogLikelihood);
  registry.add("SoftmaxCrossEntropyLoss", 12, crossEntropy);
}

} // namespace corbel::importer
