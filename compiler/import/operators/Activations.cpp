// Activation functions and the softmax family.

#include "compiler/import/Registry.h"

#include <numbers>

namespace corbel::importer {
namespace {

Tensor sigmoid(Tensor x) { return 1 / (1 + exp(-x)); }

Tensor softplus(Tensor x) { return maximum(x, 0) + log1p(exp(-abs(x))); }

Tensor elu(Tensor x, double alpha) { return where(x < 0, alpha * (exp(x) - 1), x); }

Tensor swish(Node &node, Tensor x) {
  double alpha = node.real("alpha", 1);
  return x * sigmoid(alpha == 1 ? x : x * alpha);
}

Tensor gelu(Node &node, Tensor x) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  if (node.choice("approximate", {"none", "tanh"}) == "tanh")
    return x * 0.5 * (tanh((x + x * x * x * 0.044715) * (sqrt2 * inv_sqrtpi)) + 1);
  return x * 0.5 * (erf(x * (1 / sqrt2)) + 1);
}

Tensor clipToInputs(Node &node) {
  Tensor x = node.input(0);
  if (Tensor low = node.optionalInput(1))
    x = maximum(x, low.scalar());
  if (Tensor high = node.optionalInput(2))
    x = minimum(x, high.scalar());
  return x;
}

Tensor clipToAttributes(Node &node) {
  Tensor x = node.input(0);
  x = node.has("min") ? maximum(x, node.real("min")) : x;
  return node.has("max") ? minimum(x, node.real("max")) : x;
}

Tensor prelu(Node &node) {
  Tensor x = node.input(0), slope = node.input(1);
  // Before opset 7, a vector of slopes was one for each channel.
  if (node.opset < 7 && slope.rank() == 1 && x.rank() > 1)
    slope = slope.along(1, x);
  return where(x < 0, x * slope, x);
}

/// Before opset 13, the softmax family flattened all dimensions from `axis` into one.
Integers softmaxAxes(Node &node, Tensor x) {
  if (node.opset < 13)
    return x.axesFrom(x.axis(node.integer("axis", 1)));
  return {x.axis(node.integer("axis", -1))};
}

Tensor hardmax(Node &node) {
  Tensor x = node.input(0);
  Integers axes = softmaxAxes(node, x);
  Tensor rows = x.merge(axes.front(), int64_t(axes.size()));
  Tensor positions = positionsAlong(rows, axes.front());
  Tensor first = findExtreme(rows, graph::Combiner::Max, axes.front());
  return equal(positions, first).cast(x.type()).reshape(x.shape());
}

} // namespace

void addActivations(Registry &registry) {
  registry.add("Relu", 1, [](Node &node) { return maximum(node.input(0), 0); });
  registry.add("Clip", 1, clipToAttributes);
  registry.add("Clip", 11, clipToInputs);
  registry.add("PRelu", 1, prelu);
  registry.add("Softmax", 1,
               [](Node &node) { return softmax(node.input(0), softmaxAxes(node, node.input(0))); });
  registry.add("Hardmax", 1, hardmax);

  registry.addFormula("Sigmoid", 1, [](Node &, Tensor x) { return sigmoid(x); });
  registry.addFormula("Softplus", 1, [](Node &, Tensor x) { return softplus(x); });
  registry.addFormula("Softsign", 1, [](Node &, Tensor x) { return x / (1 + abs(x)); });
  registry.addFormula("Mish", 18, [](Node &, Tensor x) { return x * tanh(softplus(x)); });
  registry.addFormula("Gelu", 20, gelu);
  registry.addFormula("LogSoftmax", 1,
                      [](Node &node, Tensor x) { return logSoftmax(x, softmaxAxes(node, x)); });
  registry.addFormula("Swish", 24, swish);
  registry.addFormula("SwiGLU", 28,
                      [](Node &node, Tensor x) { return swish(node, x) * node.input(1).widen(); });
  registry.addFormula("GeGLU", 29,
                      [](Node &node, Tensor x) { return gelu(node, x) * node.input(1).widen(); });
  registry.addFormula("LeakyRelu", 1, [](Node &node, Tensor x) {
    return where(x < 0, x * node.real("alpha", 0.01), x);
  });
  registry.addFormula("ThresholdedRelu", 10,
                      [](Node &node, Tensor x) { return where(x > node.real("alpha", 1), x, 0); });
  registry.addFormula("Elu", 1, [](Node &node, Tensor x) { return elu(x, node.real("alpha", 1)); });
  registry.addFormula("Celu", 12, [](Node &node, Tensor x) {
    double alpha = node.real("alpha", 1);
    return maximum(x, 0) + minimum(alpha * (exp(x / alpha) - 1), 0);
  });
  registry.addFormula("Selu", 6, [](Node &node, Tensor x) {
    return node.real("gamma", 1.0507009873554805) * elu(x, node.real("alpha", 1.6732632423543772));
  });
  registry.addFormula("HardSigmoid", 1, [](Node &node, Tensor x) {
    return clamp(x * node.real("alpha", 0.2) + node.real("beta", 0.5), 0, 1);
  });
  registry.addFormula("HardSwish", 14,
                      [](Node &, Tensor x) { return x * clamp(x * (1.0 / 6) + 0.5, 0, 1); });
  registry.addFormula("Shrink", 9, [](Node &node, Tensor x) {
    double bias = node.real("bias", 0), lambda = node.real("lambd", 0.5);
    return where(x < -lambda, x + bias, where(x > lambda, x - bias, 0));
  });
}

} // namespace corbel::importer
