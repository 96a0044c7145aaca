// The keep-quantized pass: marks the codes of quantised weights as what is to be stored.

#include "compiler/Passes.h"
#include "compiler/quantization/Decoding.h"
#include "compiler/simplify/Analysis.h"
#include "dialects/graph/Views.h"

using namespace mlir;
using namespace corbel::graph;

namespace corbel {

#define GEN_PASS_DEF_KEEPQUANTIZED
#include "compiler/Passes.h.inc"

using namespace simplify;

namespace {

void keep(OpOperand &weights) {
  Decoding decoding(weights.get());
  if (typeOf(weights.get()).getNumElements().offset() <= maxExpandedElements ||
      !decoding.savesMemory())
    return;
  OpBuilder b(weights.getOwner());
  Location location = weights.getOwner()->getLoc();
  weights.set(decoding.rebuild(b, [&](Access input) {
    if (decoding.isCodes(input))
      input.tensor = PackOp::create(b, location, input.tensor.getType(), input.tensor);
    return input.materialize(b, location, shapeOf(weights.get()));
  }));
}

struct KeepQuantized : impl::KeepQuantizedBase<KeepQuantized> {
  void runOnOperation() override {
    ValueSet constants = findConstants(getOperation());
    for (Operation &op : getOperation().front()) {
      if (!isa<MatMulOp, GatherOp>(op) || constants.contains(op.getResult(0)))
        continue;
      OpOperand &weights = op.getOpOperand(isa<MatMulOp>(op) ? 1 : 0);
      if (constants.contains(weights.get()))
        keep(weights);
    }
    eraseUnused(getOperation());
  }
};

} // namespace
} // namespace corbel
