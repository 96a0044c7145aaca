// The add-optimizer pass: SGD, Adam and AdamW.

#include "compiler/training/Passes.h"
#include "compiler/training/Step.h"

using namespace mlir;

namespace corbel::training {

#define GEN_PASS_DEF_ADDOPTIMIZER
#include "compiler/training/Passes.h.inc"

namespace {

/// The moments of a weight whose gradient stays 0 decay into denormals, which are slow.
Tensor flushTiny(Tensor x) {
  constexpr double tiny = 1e-30;
  return where(abs(x) < tiny, 0, x);
}

/// 1 - beta to the power of `steps`.
Tensor biasCorrection(double beta, Tensor steps) {
  return beta == 0 ? steps.builder().splat(1, steps.type()) : -expm1(steps * std::log(beta));
}

struct AddOptimizer : StepPass<impl::AddOptimizerBase<AddOptimizer>> {
  using StepPass::StepPass;

  void extend(Step &step) override {
    Builder &b = step.b;
    step.enter("optimizer");
    Tensor loss = step.results.front().tensor, norm = b.splat(0, loss.type());
    llvm::StringMap<Tensor> gradients;
    for (auto [gradient, port] : step.results)
      if (port.role == gradientRole) {
        // Stored as its parameter is, so that the updates are plain maps, which work in place.
        Tensor stored = gradients[port.name] =
            b.make<graph::PackOp>(gradient.value().getType(), gradient);
        norm = norm + square(stored).sum(stored.axesFrom(0)).scalar().cast(norm.type());
      }
    llvm::erase_if(step.results, [](auto &result) { return result.port.role == gradientRole; });
    norm = sqrt(norm);
    step.results.insert(step.results.begin() + 1, {norm, {"gradient_norm"}});

    Tensor rate = step.addInput("learning_rate", {}, b.getF32Type());
    auto requireFinite = [&](Tensor x, StringRef what) {
      step.require(abs(x) < HUGE_VAL, {1, 1}, what + " is not finite, so the step changed nothing");
    };
    requireFinite(loss, "the loss");
    requireFinite(norm, "a gradient");
    requireFinite(rate, "the learning rate");

    Tensor count = step.addState("optimizer/steps", graph::TensorType::get({}, b.getI64Type()));
    replaceDraws(step, count);
    Tensor clip = clipNorm == 0 ? Tensor() : minimum(clipNorm.getValue() / (norm + 1e-6), 1);
    for (Tensor weight : step.parameters())
      if (Tensor g = gradients.lookup(step.nameOf(weight))) {
        g = clip ? g * clip.cast(g.type()) : g;
        if (weightDecay != 0 && optimizer != "adamw")
          g = g + weightDecay.getValue() * weight;
        Tensor own = rate.cast(g.type());
        step.update(weight, optimizer == "sgd" ? weight - own * withMomentum(step, weight, g)
                                               : adam(step, weight, g, own, count + 1));
      }
    step.update(count, count + 1);
  }

  /// Keeps `decay` × its last value + `term`.
  static Tensor accumulate(Step &step, StringRef kind, Tensor weight, double decay, Tensor term) {
    Tensor old =
        step.addState("optimizer/" + kind + "/" + step.nameOf(weight), graph::typeOf(weight));
    Tensor next = flushTiny(decay * old + term);
    step.update(old, next);
    return next;
  }

  Tensor withMomentum(Step &step, Tensor weight, Tensor g) {
    return momentum == 0 ? g : accumulate(step, "momentum", weight, momentum, g);
  }

  Tensor adam(Step &step, Tensor weight, Tensor g, Tensor rate, Tensor steps) {
    Tensor mean = accumulate(step, "mean", weight, beta1, (1 - beta1) * g);
    Tensor squares = accumulate(step, "square", weight, beta2, (1 - beta2) * square(g));
    steps = steps.cast(g.type());
    if (optimizer == "adamw")
      weight = weight * (1 - rate * weightDecay.getValue());
    Tensor spread = sqrt(squares) * (1 / sqrt(biasCorrection(beta2, steps))) + epsilon.getValue();
    return weight - rate / biasCorrection(beta1, steps) * mean / spread;
  }

  /// Gives each random operator a key that follows from the seed and the step's number.
  void replaceDraws(Step &step, Tensor count) {
    Builder &b = step.b;
    OpBuilder::InsertionGuard guard(b);
    uint64_t stream = 0;
    for (auto draw : llvm::to_vector(step.function.getOps<graph::HostOp>())) {
      if (draw.getFunction() != "draw_key")
        continue;
      b.setInsertionPoint(draw);
      Type type = graph::elementTypeOf(draw.getResult(0));
      auto word = [&](uint64_t value) { return b.constant<uint64_t>(value, {}, type); };
      Tensor key = count.cast(type);
      // Two rounds of Steele, Lea and Flood's mixer, each of which takes in one more number.
      for (uint64_t number : {++stream << 40, seed.getValue()}) {
        key = (key + word(number)) * word(0xbf58476d1ce4e5b9);
        key = (key ^ (key >> 27)) * word(0x94d049bb133111eb);
      }
      draw.getResult(0).replaceAllUsesWith(key);
      draw.erase();
    }
  }
};

} // namespace
} // namespace corbel::training
