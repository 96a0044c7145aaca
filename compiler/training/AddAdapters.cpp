// The add-adapters pass: LoRA, after Hu and others (2021).

#include "compiler/fusion/Calls.h"
#include "compiler/import/Parameters.h"
#include "compiler/training/Passes.h"
#include "compiler/training/Step.h"

#include "llvm/Support/xxhash.h"

#include <random>

using namespace mlir;

namespace corbel::training {

#define GEN_PASS_DEF_ADDADAPTERS
#include "compiler/training/Passes.h.inc"

namespace {

struct AddAdapters : StepPass<impl::AddAdaptersBase<AddAdapters>> {
  using StepPass::StepPass;

  void extend(Step &step) override {
    Builder &b = step.b;
    NamePatterns wanted("--lora", *patterns);
    // Of an ONNX file, only those nodes count into which the adapters can be merged.
    bool isONNX = getOperation()->hasAttr(matricesAttribute);
    SmallVector<std::pair<graph::MatMulOp, StringRef>> chosen;
    for (auto op : step.function.getOps<graph::MatMulOp>()) {
      if (graph::rankOf(op.getRhs()) != 2 || !b.known.isConstant(op.getRhs()) ||
          !isa<FloatType>(graph::elementTypeOf(op)) || op.getLhs().getType().getSize(-1) == 0)
        continue;
      for (StringRef node : nodeNames(op.getLoc()))
        if (StringRef matrix = step.lookUp(matricesAttribute, node);
            (!matrix.empty() || !isONNX) &&
            wanted.match({node, matrix, step.lookUp(modulesAttribute, node)}))
          chosen.emplace_back(op, node);
    }
    wanted.checkAllMatched("product of floats by a stored matrix");

    for (auto [op, node] : chosen) {
      b.setInsertionPointAfter(op);
      b.location = op.getLoc();
      Tensor x = Tensor(b, op.getLhs()).cast(b.getF32Type()), y(b, op);
      Tensor down =
          addParameter(b, (node + ".lora_A.weight").str(), firstDown(b, node, x.size(-1)));
      Tensor up = addParameter(b, (node + ".lora_B.weight").str(),
                               b.splat(0, b.getF32Type(), {y.size(-1), rank.getValue()}));
      Tensor low = matmul(x, down.transpose({1, 0})) * (alpha / double(rank));
      step.replace(op, y + matmul(low, up.transpose({1, 0})).cast(y.type()));
    }
  }

  /// It depends on the seed and the node alone, and is the same on every machine.
  Tensor firstDown(Builder &b, StringRef node, Expr depth) const {
    std::mt19937_64 random(seed ^ llvm::xxh3_64bits(node));
    double bound = 1 / std::sqrt(double(depth.offset()));
    std::vector<float> values(rank * depth.offset());
    for (float &value : values)
      value = float(bound * (std::ldexp(double(random()), -63) - 1));
    return b.constant<float>(values, {rank.getValue(), depth}, b.getF32Type());
  }
};

} // namespace
} // namespace corbel::training
