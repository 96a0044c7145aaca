// Normalisations.

#include "compiler/import/operators/Normalizations.h"

#include "compiler/import/Registry.h"

namespace corbel::importer {
namespace {

double epsilonOf(const Node &node) { return node.real("epsilon", 1e-5F); }

Results batchNormalization(Node &node) {
  Tensor x = node.input(0).widen();
  auto parameter = [&](size_t position) { return node.input(position).cast(x.type()); };
  if (x.withRankAtLeast(1).rank() == 1)
    x = x.unsqueeze(1);
  Tensor mean = parameter(3), spread = parameter(4);
  Results results{Tensor()};
  // Before opset 14, asking for the statistics was what meant training.
  if (node.opset < 14 ? node.hasOutput(1) && !node.flag("is_test") : node.flag("training_mode")) {
    Integers axes = otherAxes(1, x.rank());
    double momentum = node.real("momentum", 0.9F);
    mean = x.mean(axes).reshape(x.size(1));
    spread = variance(x, axes).reshape(x.size(1));
    for (auto [position, current] : {std::pair(3, mean), std::pair(4, spread)})
      results.push_back((parameter(position) * momentum + current * (1 - momentum))
                            .cast(node.input(position).type()));
    results.append({mean.cast(node.input(0).type()), spread.cast(node.input(0).type())});
  }
  Tensor scale = parameter(1) / sqrt(spread + epsilonOf(node)), bias = parameter(2) - mean * scale;
  // Before opset 9, `spatial` = 0 gave each position its own statistics.
  Tensor y = scale.rank() > 1 ? x * scale + bias : scaleChannels(x, scale, bias);
  results[0] = y.cast(node.input(0).type()).conformTo(x.shape()).reshape(node.input(0).shape());
  return results;
}

Results layerNormalization(Node &node) {
  Tensor x = node.input(0);
  Integers axes = x.axesFrom(node.integer("axis", -1));
  Tensor y = normalize(x, axes, epsilonOf(node), true) * node.input(1).broadcastTo(x.shape());
  if (Tensor bias = node.optionalInput(2))
    y = y + bias.broadcastTo(x.shape());
  if (node.outputCount() == 1)
    return y;
  mlir::Type stashed = node.type("stash_type", node.builder.getF32Type());
  return {y, x.widen().mean(axes).cast(stashed),
          inverseDeviation(x, axes, epsilonOf(node), true).cast(stashed)};
}

Tensor rmsNormalization(Node &node) {
  Tensor x = node.input(0), scale = node.input(1);
  Tensor y = normalize(x, x.axesFrom(node.integer("axis", -1)), epsilonOf(node), false);
  return y.cast(scale.type()) * scale.broadcastTo(x.shape());
}

Tensor instanceNormalization(Node &node) {
  Tensor x = node.input(0).withRankAtLeast(3);
  return scaleChannels(normalize(x, x.axesFrom(2), epsilonOf(node), true), node.input(1),
                       node.input(2));
}

Tensor groupNormalization(Node &node) {
  Tensor x = node.input(0);
  int64_t groups = node.positive("num_groups");
  Tensor y = normalizeGroups(x, groups, epsilonOf(node));
  // Before opset 21, the scale and the bias were for each group.
  if (node.opset < 21 && node.input(1).size(0) == groups)
    return scaleChannels(y, node.input(1), node.input(2)).merge(1, 2);
  return scaleChannels(y.merge(1, 2), node.input(1), node.input(2));
}

Tensor meanVarianceNormalization(Node &node, Tensor x) {
  Integers axes =
      normalizeAxes(node.has("axes") ? node.integers("axes") : Integers{0, 2, 3}, x.rank());
  axes = axes.empty() ? x.axesFrom(0) : axes;
  return (x - x.mean(axes)) / (sqrt(variance(x, axes)) + node.real("epsilon", 1e-9));
}

Tensor lpNormalization(Node &node, Tensor x) {
  int64_t axis = x.axis(node.integer("axis", -1)), p = node.integer("p", 2);
  check(p == 1 || p == 2, "`p` is {0}, not 1 or 2", p);
  Tensor norm = p == 1 ? abs(x).sum(axis) : sqrt((x * x).sum(axis));
  return where(equal(norm, 0), 0, x / norm);
}

} // namespace

void addNormalizations(Registry &registry) {
  registry.add("BatchNormalization", 1, batchNormalization);
  registry.add("LayerNormalization", 1, layerNormalization);
  registry.add("RMSNormalization", 23, rmsNormalization);
  registry.add("InstanceNormalization", 1, instanceNormalization);
  registry.add("GroupNormalization", 18, groupNormalization);
  registry.addFormula("MeanVarianceNormalization", 9, meanVarianceNormalization);
  registry.addFormula("LpNormalization", 1, lpNormalization);
}

} // namespace corbel::importer
