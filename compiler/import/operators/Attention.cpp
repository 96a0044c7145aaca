// Attention and rotary position embeddings.

#include "compiler/import/operators/Attention.h"

#include "compiler/import/Registry.h"

namespace corbel::importer {

Tensor rotate(Tensor input, Tensor cosines, Tensor sines, bool interleaved) {
  Tensor x = input.widen();
  Expr half = cosines.withRank(3).size(2), width = 2 * half;
  x.builder().require(x.size(3) - width, "cannot rotate {0} elements of each head of {1}", width,
                      x);
  auto spread = [&](Tensor table) {
    return table.withRank(3).unsqueeze(1).widen().broadcastTo(
        {x.size(0), x.size(1), x.size(2), half});
  };
  cosines = spread(cosines);
  sines = spread(sines);

  int64_t pairAxis = interleaved ? 4 : 3;
  Tensor pairs = x.slice(3, 0, width).split(3, interleaved ? Shape{half, 2} : Shape{2, half});
  Tensor a = pairs.slice(pairAxis, 0, 1).merge(3, 2), b = pairs.slice(pairAxis, 1, 1).merge(3, 2);
  Tensor first = a * cosines - b * sines, second = a * sines + b * cosines;
  Tensor rest = x.slice(3, width, x.size(3) - width);
  if (!interleaved)
    return concat({first, second, rest}, 3).cast(input.type());
  Tensor rotated = concat({first.unsqueeze(4), second.unsqueeze(4)}, 4).merge(3, 2);
  return concat({rotated, rest}, 3).cast(input.type());
}

void checkCachedHeads(Expr heads, Expr keyHeads, Expr size) {
  check(heads.isConstant() && keyHeads.isConstant() && mod(heads, keyHeads) == 0,
        "the {0} heads are not a multiple of the {1} key/value heads", heads, keyHeads);
  check(size.isConstant() && size.offset() > 0 && size.offset() <= graph::maxHeadSize,
        "a head has {0} elements, and may have 1 to {1}", size, graph::maxHeadSize);
}

Tensor attendCached(Tensor query, Tensor key, Tensor value,
                    const CachedAttentionSettings &settings) {
  Builder &builder = query.builder();
  Expr tokens = query.size(0), heads = key.size(1), size = query.size(2);
  for (Tensor x : {query, value})
    checkCachedHeads(query.size(1), heads, x.size(2));
  auto single = [&](Tensor x) { return x.cast(builder.getF32Type()); };
  Tensor grouped = single(query).split(1, {heads, floorDiv(query.size(1), heads)});
  key = single(key).conformTo({tokens, heads, size});
  value = single(value).conformTo({tokens, heads, value.size(2)});
  Tensor result = builder.make<graph::CachedAttentionOp>(
      grouped.withShape({tokens, heads, grouped.size(2), value.size(2)}), grouped, key, value,
      llvm::APFloat(settings.scale.value_or(1 / std::sqrt(double(size.offset())))),
      llvm::APFloat(settings.softcap), settings.window);
  return result.merge(1, 2).cast(query.type());
}

/// Keys or values with each head repeated for the query heads that share it.
static Tensor repeatHeads(Tensor x, Tensor query) {
  Expr repeats = floorDiv(query.size(1), x.withRank(4).size(1));
  x.builder().unify(repeats * x.size(1), query.size(1),
                    "the heads of the query, {0}, are not a multiple of those of {1}", query, x);
  Shape shape{x.size(0), query.size(1), x.size(2), x.size(3)};
  Index map = identityMap(shape);
  map[1] = floorDiv(map[1], repeats);
  return x.view(shape, map);
}

Attention::Attention(Tensor query, Tensor key, Tensor value) : query(query.withRank(4)) {
  checkSameType(query, key);
  Expr batch = query.size(0), heads = query.size(1), count = key.withRank(4).size(2);
  this->key = repeatHeads(key, query).conformTo({batch, heads, count, query.size(3)});
  this->value =
      repeatHeads(value, query).conformTo({batch, heads, count, value.size(-1)}).cast(query.type());
}

Tensor Attention::queryIndex() const {
  return query.builder().iota(Expr::index(0, queries()), {queries(), keys()});
}

Tensor Attention::keyIndex() const {
  return query.builder().iota(Expr::index(1, keys()), {queries(), keys()});
}

void Attention::addBias(Tensor more) {
  more = more.cast(query.type());
  bias = bias ? bias + more : more;
}

std::pair<Tensor, double> Attention::scaledQuery() const {
  Expr size = query.size(3);
  if (scale || size.isConstant())
    return {query, scale.value_or(1 / std::sqrt(double(size.offset())))};
  return {query / sqrt(query.builder().iota(size).cast(query.type())), 1};
}

Tensor Attention::wholeBias() const {
  if (!bias && !allowed && !sinks)
    return {};
  Tensor whole = bias ? bias : query.builder().splat(0, query.type());
  return (allowed ? where(allowed, whole, -HUGE_VAL) : whole).broadcastTo(scoreShape());
}

Tensor Attention::withSinks(Tensor x) const {
  if (!sinks)
    return x;
  Shape column = scoreShape();
  column.back() = 1;
  return concat({x, sinks.conformTo(x.size(1)).cast(x.type()).along(1, x).broadcastTo(column)}, 3);
}

Tensor Attention::output() const {
  // A sink is the bias of one more key, of zeros.
  auto extend = [&](Tensor x) { return x.resize(2, x.size(2) + (sinks ? 1 : 0)); };
  auto [scaled, factor] = scaledQuery();
  Tensor added = withSinks(wholeBias());
  return query.builder().make<graph::AttentionOp>(
      query.withShape({query.size(0), query.size(1), queries(), value.size(3)}), scaled,
      extend(key), extend(value), added, /*keep=*/mlir::Value(), llvm::APFloat(factor),
      /*zeroUndefined=*/false, llvm::APFloat(std::max(softcap, 0.0)), /*zeroMasked=*/bool(added));
}

Tensor Attention::scores(Stage stage) const {
  auto [scaled, factor] = scaledQuery();
  Tensor x = matmul(scaled.widen(), key.widen().transpose({0, 1, 3, 2})) * factor;
  if (stage >= Capped && softcap > 0)
    x = tanh(x / softcap) * softcap;
  if (Tensor added = wholeBias(); added && stage >= Biased)
    x = x + added.widen();
  if (stage == Weights) {
    x = withSinks(x);
    x = where(equal(x.reduce(graph::Combiner::Max, 3), -HUGE_VAL), 0, softmax(x, 3));
  }
  return x.slice(3, 0, keys()).cast(query.type());
}

namespace {

/// An operand may come with its heads apart or joined.
Tensor withHeads(const Node &node, Tensor x, llvm::StringRef attribute) {
  return x.rank() == 3 ? splitHeads(x, node.positive(attribute)) : x.withRank(4);
}

/// Applies the mask, the causal rule, the window and the lengths.
void maskScores(const Node &node, Attention &attention, Tensor query) {
  Builder &builder = node.builder;
  if (Tensor mask = node.optionalInput(3)) {
    // Keys past the end of the mask are masked.
    builder.require(attention.keys() - mask.withRankAtLeast(1).shape().back(),
                    "the mask, {0}, is longer than the keys", mask);
    if (mask.type().isInteger(1))
      attention.allow(mask.resize(-1, attention.keys()));
    else
      attention.addBias(mask.cast(query.type()).resize(-1, attention.keys(), -HUGE_VAL));
  }

  Tensor key = attention.keyIndex(), position = attention.queryIndex();
  if (Tensor past = node.optionalInput(4))
    position = position + builder.iota(past.size(2));
  if (Tensor lengths = node.optionalInput(6)) {
    lengths = lengths.conformTo(query.size(0)).along(0, query);
    position = position + lengths - builder.iota(attention.queries());
    attention.allow(key < lengths);
  }
  if (node.flag("is_causal"))
    attention.allow(key <= position);
  if (int64_t left = node.integer("left_window_size", -1); left >= 0)
    attention.allow(position - key <= builder.iota(left));
  if (int64_t right = node.integer("right_window_size", -1); right >= 0)
    attention.allow(key - position <= builder.iota(right));
}

Results attend(Node &node) {
  auto withPast = [&](size_t current, size_t past) {
    Tensor x = withHeads(node, node.input(current), "kv_num_heads");
    return node.optionalInput(past) ? concat({node.input(past), x}, 2) : x;
  };
  Tensor query = withHeads(node, node.input(0), "q_num_heads");
  Tensor key = withPast(1, 4), value = withPast(2, 5);
  Attention attention(query, key, value);
  if (node.has("scale"))
    attention.scale = node.real("scale");
  attention.softcap = node.real("softcap", 0);
  maskScores(node, attention, query);

  Tensor y = attention.output();
  Results results{node.input(0).rank() == 3 ? joinHeads(y) : y, key, value};
  if (node.hasOutput(3)) {
    uint64_t stage = node.integer("qk_matmul_output_mode", 0);
    check(stage <= Attention::Weights, "`qk_matmul_output_mode` is not from 0 to 3");
    results.push_back(attention.scores(Attention::Stage(stage)));
  }
  return results;
}

Tensor rotaryEmbedding(Node &node) {
  Tensor x = withHeads(node, node.input(0), "num_heads");
  int64_t width = node.integer("rotary_embedding_dim", 0);
  Expr half = floorDiv(width > 0 ? width : x.size(3), 2);
  auto table = [&](size_t position) {
    Tensor cache = node.input(position), ids = node.optionalInput(3);
    cache = ids ? take(cache.withRank(2), 0, ids.withRank(2)) : cache.withRank(3);
    node.builder.require(cache.size(2) - half, "a table, {0}, has fewer than {1} columns", cache,
                         half);
    return cache.slice(2, 0, half);
  };
  Tensor y = rotate(x, table(1), table(2), node.flag("interleaved"));
  return node.input(0).rank() == 3 ? joinHeads(y) : y;
}

} // namespace

void addAttention(Registry &registry) {
  registry.add("Attention", 23, attend);
  registry.add("RotaryEmbedding", 23, rotaryEmbedding);
}

} // namespace corbel::importer
