// Attention and rotary position embeddings.

#include "compiler/import/Registry.h"

namespace corbel::importer {
namespace {

/// [batch, heads, sequence, size], from that or from [batch, sequence, heads × size].
Tensor splitHeads(const Node &node, Tensor x, llvm::StringRef attribute) {
  if (x.rank() != 3)
    return x.withRank(4);
  int64_t heads = node.positive(attribute);
  return x.split(2, {heads, floorDiv(x.size(2), heads)}).transpose({0, 2, 1, 3});
}

/// Undoes `splitHeads` of `original`.
Tensor joinHeads(Tensor x, Tensor original) {
  return original.rank() == 3 ? x.transpose({0, 2, 1, 3}).merge(2, 2) : x;
}

/// Keys or values with each head repeated for the query heads that share it.
Tensor repeatHeads(Tensor x, Tensor query) {
  Expr repeats = floorDiv(query.size(1), x.size(1));
  x.builder().unify(repeats * x.size(1), query.size(1),
                    "the heads of the query, {0}, are not a multiple of those of {1}", query, x);
  Shape shape{x.size(0), query.size(1), x.size(2), x.size(3)};
  Index map = identityMap(shape);
  map[1] = floorDiv(map[1], repeats);
  return x.view(shape, map);
}

/// What the mask, the causal rule, the window and the lengths add to the scores; null if nothing.
Tensor attentionBias(const Node &node, Tensor query, Expr keys) {
  Builder &builder = node.builder;
  Tensor bias, allowed;
  auto allow = [&](Tensor condition) { allowed = allowed ? allowed & condition : condition; };

  if (Tensor mask = node.optionalInput(3)) {
    // Keys past the end of the mask are masked.
    Shape shape(mask.withRankAtLeast(1).shape());
    builder.require(keys - shape.back(), "the mask, {0}, is longer than the keys", mask);
    shape.back() = keys;
    bool isBoolean = mask.type().isInteger(1);
    mask = isBoolean ? mask : mask.cast(query.type());
    mask = mask.pad(Index(shape.size(), 0), shape,
                    graph::numberOf(mask.type(), isBoolean ? 0 : -HUGE_VAL));
    (isBoolean ? allowed : bias) = mask;
  }

  Shape matrix{query.size(2), keys};
  Index at = identityMap(matrix);
  Tensor past = node.optionalInput(4), key = builder.iota(at[1], matrix);
  Tensor position = builder.iota(at[0] + (past ? past.size(2) : 0), matrix);
  if (Tensor lengths = node.optionalInput(6)) {
    lengths = lengths.conformTo(query.size(0)).along(0, query);
    position = position + lengths - builder.iota(query.size(2));
    allow(key < lengths);
  }
  if (node.flag("is_causal"))
    allow(key <= position);
  if (int64_t left = node.integer("left_window_size", -1); left >= 0)
    allow(position - key <= builder.iota(left));
  if (int64_t right = node.integer("right_window_size", -1); right >= 0)
    allow(key - position <= builder.iota(right));
  return allowed ? where(allowed, bias ? bias : builder.splat(0, query.type()), -HUGE_VAL) : bias;
}

Results attention(Node &node) {
  Builder &builder = node.builder;
  Tensor query = splitHeads(node, node.input(0), "q_num_heads");
  auto withPast = [&](size_t current, size_t past) {
    Tensor x = splitHeads(node, node.input(current), "kv_num_heads");
    return node.optionalInput(past) ? concat({node.input(past), x}, 2) : x;
  };
  Tensor allKeys = withPast(1, 4), allValues = withPast(2, 5);
  Expr batch = query.size(0), heads = query.size(1), keys = allKeys.size(2), depth = query.size(3);
  Tensor key = repeatHeads(allKeys, query).conformTo({batch, heads, keys, depth});
  Tensor value = repeatHeads(allValues, query)
                     .conformTo({batch, heads, keys, allValues.size(3)})
                     .cast(query.type());
  Tensor bias = attentionBias(node, query, keys);
  bias = bias ? bias.broadcastTo({batch, heads, query.size(2), keys}) : bias;

  double scale = 1, softcap = node.real("softcap", 0);
  if (node.has("scale") || depth.isConstant())
    scale = node.real("scale", 1 / std::sqrt(double(depth.offset())));
  else
    query = query / sqrt(builder.iota(depth).cast(query.type()));

  if (softcap <= 0 && !node.hasOutput(3)) {
    Tensor y = builder.make<graph::AttentionOp>(
        query.withShape({batch, heads, query.size(2), value.size(3)}), query, key, value, bias,
        /*keep=*/mlir::Value(), llvm::APFloat(scale), /*zeroUndefined=*/bool(bias));
    return {joinHeads(y, node.input(0)), allKeys, allValues};
  }

  Tensor scores = matmul(query.widen(), key.widen().transpose({0, 1, 3, 2})) * scale;
  Tensor capped = softcap > 0 ? tanh(scores / softcap) * softcap : scores;
  Tensor biased = bias ? capped + bias.widen() : capped;
  Tensor weights =
      where(equal(biased.reduce(graph::Combiner::Max, 3), -HUGE_VAL), 0, softmax(biased, 3));
  std::array stages{scores, capped, biased, weights};
  uint64_t stage = node.integer("qk_matmul_output_mode", 0);
  check(stage < stages.size(), "`qk_matmul_output_mode` is not from 0 to 3");
  Tensor y = matmul(weights, value.widen()).cast(query.type());
  return {joinHeads(y, node.input(0)), allKeys, allValues, stages[stage].cast(query.type())};
}

Tensor rotaryEmbedding(Node &node, Tensor input) {
  Tensor x = splitHeads(node, input, "num_heads");
  int64_t given = node.integer("rotary_embedding_dim", 0);
  Expr width = given > 0 ? given : x.size(3), half = floorDiv(width, 2);
  node.builder.require(x.size(3) - width, "`rotary_embedding_dim` is larger than a head of {0}", x);
  auto table = [&](size_t position) {
    Tensor cache = node.input(position), ids = node.optionalInput(3);
    cache = ids ? take(cache.withRank(2), 0, ids.withRank(2)) : cache.withRank(3);
    node.builder.require(cache.size(2) - half, "a table, {0}, has fewer than {1} columns", cache,
                         half);
    return cache.slice(2, 0, half)
        .unsqueeze(1)
        .widen()
        .broadcastTo({x.size(0), x.size(1), x.size(2), half});
  };
  Tensor cosines = table(1), sines = table(2);

  bool interleaved = node.flag("interleaved");
  int64_t pairAxis = interleaved ? 4 : 3;
  Tensor pairs = x.slice(3, 0, width).split(3, interleaved ? Shape{half, 2} : Shape{2, half});
  Tensor a = pairs.slice(pairAxis, 0, 1).merge(3, 2), b = pairs.slice(pairAxis, 1, 1).merge(3, 2);
  Tensor first = a * cosines - b * sines, second = a * sines + b * cosines;
  Tensor rest = x.slice(3, width, x.size(3) - width);
  if (!interleaved)
    return joinHeads(concat({first, second, rest}, 3), input);
  Tensor rotated = concat({first.unsqueeze(4), second.unsqueeze(4)}, 4).merge(3, 2);
  return joinHeads(concat({rotated, rest}, 3), input);
}

} // namespace

void addAttention(Registry &registry) {
  registry.add("Attention", 23, attention);
  registry.addFormula("RotaryEmbedding", 23, rotaryEmbedding);
}

} // namespace corbel::importer
