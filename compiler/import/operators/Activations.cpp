// Activation functions and the softmax family.

#include "compiler/import/operators/Activations.h"

#include "compiler/import/Registry.h"

#include <numbers>

namespace corbel::importer {
namespace {

/// Both terms count 0 as positive, which gives the right gradient there.
Tensor softplus(Tensor x) { return where(x < 0, 0, x) + log1p(exp(where(x < 0, x, -x))); }

Tensor elu(Tensor x, double alpha) { return where(x < 0, alpha * (exp(x) - 1), x); }

/// Those that compute in floats, and are operators under the same names.
llvm::ArrayRef<Activation> floatActivations() {
  static const Activation all[] = {
      {"Sigmoid", [](Tensor x, double, double) { return sigmoid(x); }},
      {"Softplus", [](Tensor x, double, double) { return softplus(x); }},
      {"Softsign", [](Tensor x, double, double) { return x / (1 + abs(x)); }},
      {"HardSwish", [](Tensor x, double, double) { return x * clamp(x * (1.0 / 6) + 0.5, 0, 1); }},
      {"LeakyRelu",
       [](Tensor x, double a, double) { return where(x < 0, x * a, x); },
       {{"alpha", 0.01}}},
      {"ThresholdedRelu",
       [](Tensor x, double a, double) { return where(x > a, x, 0); },
       {{"alpha", 1}}},
      {"Elu", [](Tensor x, double a, double) { return elu(x, a); }, {{"alpha", 1}}},
      {"Selu",
       [](Tensor x, double a, double b) { return b * elu(x, a); },
       {{"alpha", 1.6732632423543772}, {"gamma", 1.0507009873554805}}},
      {"HardSigmoid",
       [](Tensor x, double a, double b) { return clamp(x * a + b, 0, 1); },
       {{"alpha", 0.2}, {"beta", 0.5}}},
      {"Affine",
       [](Tensor x, double a, double b) { return x * a + b; },
       {{"alpha", 1}, {"beta", 0}}},
      {"ScaledTanh",
       [](Tensor x, double a, double b) { return a * tanh(x * b); },
       {{"alpha", 1}, {"beta", 1}}},
      {"ParametricSoftplus",
       [](Tensor x, double a, double b) { return a * softplus(x * b); },
       {{"alpha", 1}, {"beta", 1}}}};
  return all;
}

/// Those whose operators have more types or other inputs.
llvm::ArrayRef<Activation> otherActivations() {
  static const Activation all[] = {{"Relu", [](Tensor x, double, double) { return maximum(x, 0); }},
                                   {"Tanh", [](Tensor x, double, double) { return tanh(x); }},
                                   {"Clip",
                                    [](Tensor x, double a, double b) { return clamp(x, a, b); },
                                    {{"min", -HUGE_VAL}, {"max", HUGE_VAL}}}};
  return all;
}

Tensor activate(const Node &node, const Activation &activation) {
  Tensor x = node.input(0);
  auto given = llvm::map_to_vector(activation.parameters, [&](const Activation::Parameter &each) {
    return node.real(each.name, each.fallback);
  });
  return activation(x.real(), given).cast(x.type());
}

Tensor swish(Node &node, Tensor x) {
  double alpha = node.real("alpha", 1);
  return x * sigmoid(alpha == 1 ? x : x * alpha);
}

Tensor chosenGelu(Node &node, Tensor x) {
  return node.choice("approximate", {"none", "tanh"}) == "tanh" ? fastGelu(x) : gelu(x);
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

Tensor gelu(Tensor x) { return x * 0.5 * (erf(x * (1 / std::numbers::sqrt2)) + 1); }

Tensor fastGelu(Tensor x) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  return x * 0.5 * (tanh((x + x * x * x * 0.044715) * (sqrt2 * inv_sqrtpi)) + 1);
}

const Activation &Activation::named(llvm::StringRef name) {
  for (llvm::ArrayRef<Activation> list : {floatActivations(), otherActivations()})
    for (const Activation &activation : list)
      if (activation.name.equals_insensitive(name))
        return activation;
  fail("the activation {0} is not supported", quote(name));
}

Tensor Activation::operator()(Tensor x, llvm::ArrayRef<double> given) const {
  std::array<double, 2> values{};
  for (auto [position, parameter] : llvm::enumerate(parameters))
    values[position] = position < given.size() ? given[position] : parameter.fallback;
  return formula(x, values[0], values[1]);
}

void addActivations(Registry &registry) {
  for (const Activation &activation : floatActivations())
    registry.add(activation.name, 1, [&](Node &node) { return activate(node, activation); });
  registry.add("Relu", 1, [](Node &node) { return maximum(node.input(0), 0); });
  registry.add("Clip", 1, clipToAttributes);
  registry.add("Clip", 11, clipToInputs);
  registry.add("PRelu", 1, prelu);
  registry.add("Softmax", 1,
               [](Node &node) { return softmax(node.input(0), softmaxAxes(node, node.input(0))); });
  registry.add("Hardmax", 1, hardmax);

  registry.addFormula("Mish", 18, [](Node &, Tensor x) { return x * tanh(softplus(x)); });
  registry.addFormula("Gelu", 20, chosenGelu);
  registry.addFormula("LogSoftmax", 1,
                      [](Node &node, Tensor x) { return logSoftmax(x, softmaxAxes(node, x)); });
  registry.addFormula("Swish", 24, swish);
  registry.addFormula("SwiGLU", 28,
                      [](Node &node, Tensor x) { return swish(node, x) * node.input(1).widen(); });
  registry.addFormula("GeGLU", 29, [](Node &node, Tensor x) {
    return chosenGelu(node, x) * node.input(1).widen();
  });
  registry.addFormula("Celu", 12, [](Node &node, Tensor x) {
    double alpha = node.real("alpha", 1);
    return where(x < 0, alpha * (exp(x / alpha) - 1), x);
  });
  registry.addFormula("Shrink", 9, [](Node &node, Tensor x) {
    double bias = node.real("bias", 0), lambda = node.real("lambd", 0.5);
    return where(x < -lambda, x + bias, where(x > lambda, x - bias, 0));
  });
}

} // namespace corbel::importer
