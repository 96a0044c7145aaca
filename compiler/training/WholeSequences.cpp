// The whole-sequences pass: a decoder as it is trained, on [batch, seq] tokens at once.

#include "compiler/decoder/Decoder.h"
#include "compiler/training/Passes.h"
#include "compiler/training/Step.h"
#include "dialects/graph/Substitute.h"

using namespace mlir;

namespace corbel::training {

#define GEN_PASS_DEF_WHOLESEQUENCES
#include "compiler/training/Passes.h.inc"

namespace {

Tensor attendCausally(Builder &b, graph::CachedAttentionOp op, Expr batch, Expr seq) {
  Shape heads{batch, graph::shapeOf(op)[1], graph::shapeOf(op)[2]};
  // As [batch, heads, group, seq, size].
  auto byHead = [&](Value operand) {
    Tensor x = Tensor(b, operand).split(0, {batch, seq});
    x = (x.rank() == 4 ? x.unsqueeze(3) : x).moveAxis(1, 3);
    return x.broadcastTo({heads[0], heads[1], heads[2], seq, x.size(-1)});
  };
  Tensor query = byHead(op.getQuery()), key = byHead(op.getKey()), value = byHead(op.getValue());

  Shape pairs{seq, seq};
  Tensor age = b.iota(identityMap(pairs)[0] - identityMap(pairs)[1], pairs);
  Tensor isSeen = op.getWindow() ? (age >= 0) & (age < double(op.getWindow())) : age >= 0;
  Tensor bias = where(isSeen, b.splat(0, query.type()), -HUGE_VAL)
                    .broadcastTo({heads[0], heads[1], heads[2], seq, seq});
  return b
      .make<graph::AttentionOp>(graph::typeOf(value), query, key, value, bias, Value(),
                                op.getScaleAttr(), UnitAttr(), op.getSoftcapAttr())
      .moveAxis(3, 1)
      .merge(0, 2);
}

struct WholeSequences : StepPass<impl::WholeSequencesBase<WholeSequences>> {
  void extend(Step &step) override {
    Builder &b = step.b;
    ModuleOp module = getOperation();
    Expr batch = Expr::symbol("batch"), seq = Expr::symbol("seq");
    graph::substitute(step.function, {{decoder::tokens(), batch * seq}});

    b.setInsertionPointToStart(b.main);
    b.subject = "input \"input_ids\"";
    int64_t most = module->getAttrOfType<IntegerAttr>(decoder::maxLengthAttribute).getInt();
    b.require(most - seq, "a sequence has more than {0} tokens; see --max-seq-len", most);
    Tensor tokens = step.addInput("input_ids", {batch, seq}, b.getI64Type());
    Tensor positions = b.iota(Expr::index(1, seq), tokens.shape());
    for (Tensor each : {tokens, positions}) {
      step.function.getArgument(0).replaceAllUsesWith(each.merge(0, 2).cast(b.getI32Type()));
      (void)step.function.eraseArgument(0);
    }

    for (auto op : step.function.getOps<graph::CachedAttentionOp>()) {
      b.setInsertionPoint(op);
      b.location = op.getLoc();
      step.replace(op, attendCausally(b, op, batch, seq));
    }
    b.setInsertionPointToEnd(b.main);
    step.results[0].tensor = step.results[0].tensor.split(0, {batch, seq});
    step.function.setName("main");
    for (StringRef name :
         {decoder::maxLengthAttribute, decoder::stopTokensAttribute, decoder::attachmentsAttribute})
      module->removeAttr(name);
  }
};

} // namespace
} // namespace corbel::training
