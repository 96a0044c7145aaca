// The circular and hyperbolic functions that the dialect lacks, in terms of those that it has.

#include "compiler/import/Registry.h"

#include <numbers>

namespace corbel::importer {
namespace {

using std::numbers::ln2, std::numbers::pi;

/// Above this, x² + 1 rounds to x² even in float64, and squaring may overflow.
constexpr double large = 1 << 28;

Tensor withSignOf(Tensor x, Tensor magnitude) { return where(x < 0, -magnitude, magnitude); }

/// Unlike `abs` it has a slope at 0, so an odd function of it has the right gradient there.
Tensor magnitude(Tensor x) { return withSignOf(x, x); }

Tensor arctangent(Tensor x) {
  // Halving an angle of at most π/4 twice leaves a tangent below 0.2, where each term of the series
  // adds 4.6 bits.
  Tensor t = where(abs(x) > 1, 1 / abs(x), magnitude(x));
  t = t / (1 + sqrt(1 + square(t)));
  t = t / (1 + sqrt(1 + square(t)));
  int terms = x.type().isF64() ? 12 : 5;
  Tensor squared = square(t), series = x.builder().splat(1.0 / (2 * terms - 1), x.type());
  for (int term = terms - 2; term >= 0; --term)
    series = 1.0 / (2 * term + 1) - squared * series;
  Tensor angle = 4 * t * series;
  return withSignOf(x, where(abs(x) > 1, pi / 2 - angle, angle));
}

Tensor hyperbolicCosine(Tensor x) {
  // exp(x) would overflow before the result does.
  Tensor root = exp(abs(x) * 0.5);
  return root * 0.5 * root + 0.5 / square(root);
}

Tensor inverseHyperbolicSine(Tensor x) {
  Tensor a = magnitude(x), small = log1p(a + square(a) / (1 + sqrt(1 + square(a))));
  return withSignOf(x, where(a > large, log(a) + ln2, small));
}

Tensor inverseHyperbolicCosine(Tensor x) {
  return where(x > large, log(x) + ln2, log1p(x - 1 + sqrt(x - 1) * sqrt(x + 1)));
}

} // namespace

void addTrigonometry(Registry &registry) {
  registry.addFormula("Tan", 7, [](Node &, Tensor x) { return sin(x) / cos(x); });
  registry.addFormula("Atan", 7, [](Node &, Tensor x) { return arctangent(x); });
  registry.addFormula("Asin", 7,
                      [](Node &, Tensor x) { return arctangent(x / sqrt((1 - x) * (1 + x))); });
  registry.addFormula("Acos", 7,
                      [](Node &, Tensor x) { return 2 * arctangent(sqrt((1 - x) / (1 + x))); });
  registry.addFormula("Sinh", 9, [](Node &, Tensor x) { return tanh(x) * hyperbolicCosine(x); });
  registry.addFormula("Cosh", 9, [](Node &, Tensor x) { return hyperbolicCosine(x); });
  registry.addFormula("Asinh", 9, [](Node &, Tensor x) { return inverseHyperbolicSine(x); });
  registry.addFormula("Acosh", 9, [](Node &, Tensor x) { return inverseHyperbolicCosine(x); });
  registry.addFormula("Atanh", 9, [](Node &, Tensor x) {
    return withSignOf(x, 0.5 * log1p(2 * magnitude(x) / (1 - abs(x))));
  });
}

} // namespace corbel::importer
