// The layers that carry a state of fixed size along a sequence: linear attention, and the causal
// convolution that usually comes before it.

#include "compiler/import/ElementTypes.h"
#include "compiler/import/Recurrence.h"
#include "compiler/import/Registry.h"
#include "compiler/import/operators/Activations.h"

namespace corbel::importer {
namespace {

Results linearAttention(Node &node) {
  Builder &builder = node.builder;
  Tensor query = node.input(0).withRank(3), past = node.optionalInput(3);
  check(query.isFloat(), "the query is {0}, not a float", nameOf(query.type()));
  llvm::StringRef rule = node.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  bool isGated = rule.starts_with("gated"), isDelta = rule.ends_with("delta");
  check(isGated == bool(node.optionalInput(4)), "the rule {0} takes {1} `decay`", quote(rule),
        isGated ? "a" : "no");
  check(isDelta == bool(node.optionalInput(5)), "the rule {0} takes {1} `beta`", quote(rule),
        isDelta ? "a" : "no");
  int64_t queryHeads = node.positive("q_num_heads"), keyHeads = node.positive("kv_num_heads");
  int64_t heads = node.flag("v_num_heads") ? node.positive("v_num_heads") : keyHeads;
  check(queryHeads % keyHeads == 0 && heads % keyHeads == 0 &&
            (heads == keyHeads || queryHeads == keyHeads),
        "{0} query heads, {1} key heads and {2} value heads do not go together", queryHeads,
        keyHeads, heads);
  Expr batch = query.size(0), steps = query.size(1), groups = batch * heads;
  Expr depth = floorDiv(query.size(2), queryHeads), width = floorDiv(node.input(2).size(-1), heads);

  // From [batch, steps, count × rows × columns] to [steps, groups, rows, columns], repeating each
  // of the `count` for the state heads that share it.
  auto byHead = [&](size_t position, Expr count, Expr rows, Expr columns) {
    Shape shape{steps, groups, rows, columns};
    Index i = identityMap(shape);
    Expr head = floorDiv(mod(i[1], heads) * count, heads);
    return node.input(position)
        .conformTo({batch, steps, count * rows * columns})
        .widen()
        .view(shape, {floorDiv(i[1], heads), i[0], (head * rows + i[2]) * columns + i[3]});
  };
  Tensor q = byHead(0, keyHeads, queryHeads / keyHeads, depth), k = byHead(1, keyHeads, 1, depth);
  Tensor v = byHead(2, heads, 1, width), decay, beta;
  if (isGated)
    decay = exp(byHead(4, heads, floorDiv(node.input(4).size(-1), heads), 1));
  if (isDelta) {
    Expr count = node.input(5).size(-1);
    builder.require(min(min(count - 1, heads - count), max(1 - count, count - heads)),
                    "`beta`, {0}, has neither one rate nor one for each head", node.input(5));
    beta = byHead(5, count, 1, 1);
  }
  Shape stateShape{batch, heads, depth, width};
  Tensor initial =
      past ? past.conformTo(stateShape).widen() : builder.splat(0, q.type(), stateShape);
  Tensor scale = node.real("scale", 0) != 0 ? builder.splat(node.real("scale"), q.type())
                                            : 1 / sqrt(builder.iota(depth).cast(q.type()));

  Recurrence loop(steps, initial.merge(0, 2), Recurrence::Groupwise);
  Tensor state = loop.previous(0);
  state = isGated ? state * decay.broadcastTo(state.shape()) : state;
  Tensor change = isDelta ? loop.store(beta * (v - matmul(k, state))) : v;
  state = loop.update(0, state + k.moveAxis(2, 3) * change);
  Tensor output = loop.store(matmul(q, state) * scale);
  loop.finish(llvm::ArrayRef({output, state}).take_front(1 + node.hasOutput(2)));

  auto byBatch = [&](Tensor variable) {
    return loop.all(variable).split(1, {batch, heads}).moveAxis(1, 0);
  };
  mlir::Type stateType = past ? past.type() : query.type();
  return {byBatch(output).merge(2, 3).cast(query.type()),
          loop.last(state).split(0, {batch, heads}).cast(stateType),
          node.hasOutput(2) ? byBatch(state).cast(stateType) : Tensor()};
}

Results causalConvolution(Node &node) {
  Builder &builder = node.builder;
  Tensor x = node.input(0).withRank(3), weights = node.input(1).withRank(3);
  Expr channels = builder.unify(x.size(1), weights.size(0),
                                "the input is {0}, but the weights are {1}", x, weights);
  check(channels.isConstant(),
        "the number of channels in {0} is not known at compile time; fix it with --dim", x);
  Expr batch = x.size(0), length = x.size(2), taps = weights.size(2);
  builder.require(taps - 1, "the kernel is empty");
  int64_t dilation = node.positive("dilation", 1);
  Shape stateShape{batch, channels, (taps - 1) * dilation};
  Tensor past = node.optionalInput(3) ? node.input(3).conformTo(stateShape)
                                      : builder.splat(0, x.type(), stateShape);
  Tensor samples = concat({past, x.conformTo({batch, channels, length})}, 2);

  Tensor filter = weights.conformTo({channels, 1, taps}).transpose({2, 1, 0}).widen();
  Tensor y = builder.make<graph::ConvOp>(
      filter.withShape({batch, length, channels}), samples.moveAxis(1, 2).widen(), filter,
      Integers{1}, Integers{dilation}, IndexRef(Index{0}), std::max<int64_t>(channels.offset(), 1));
  if (Tensor bias = node.optionalInput(2))
    y = y + bias.conformTo(channels).widen();
  if (node.choice("activation", {"none", "silu", "swish"}) != "none")
    y = y * sigmoid(y);
  return {y.moveAxis(2, 1).cast(x.type()), samples.slice(2, length, stateShape[2])};
}

} // namespace

void addLinearAttention(Registry &registry) {
  registry.add("LinearAttention", 27, linearAttention);
  registry.add("CausalConvWithState", 27, causalConvolution);
}

} // namespace corbel::importer
