// The attention operators that ONNX Runtime's optimiser and its GenAI builder write.

#include "compiler/import/Checks.h"
#include "compiler/import/Registry.h"
#include "compiler/import/operators/Attention.h"
#include "compiler/import/operators/Normalizations.h"
#include "compiler/import/operators/Quantization.h"

namespace corbel::importer {
namespace {

using llvm::StringRef;

void refuseInput(const Node &node, size_t position, StringRef name) {
  check(!node.optionalInput(position), "the input `{0}` is not supported", name);
}

void refuseFlag(const Node &node, StringRef name) {
  check(!node.flag(name), "`{0}` is not supported", name);
}

Tensor asIndex(Tensor x) { return x.cast(x.builder().getI64Type()); }

/// Index `position` of `axis`, which the result lacks.
Tensor select(Tensor x, int64_t axis, int64_t position) {
  return take(x, axis, x.builder().iota(position));
}

/// Here a scale of 0 stands for the default.
void readScale(const Node &node, Attention &attention) {
  if (double scale = node.real("scale", 0); scale != 0)
    attention.scale = scale;
}

/// Which keys a padding mask keeps, in any of its forms.
Tensor unpadded(Tensor mask, const Attention &attention, Expr batch, Expr past) {
  Builder &builder = mask.builder();
  if (mask.rank() == 2)
    return mask.unsqueeze({1, 2}) > 0;
  if (mask.rank() == 3)
    return mask.unsqueeze(1) > 0;
  if (mask.rank() == 4) {
    // It is made for the longest sequence.
    builder.require(min(mask.size(2) - past - attention.queries(), mask.size(3) - attention.keys()),
                    "the mask, {0}, is shorter than the sequence", mask);
    return mask.slice(2, past, attention.queries()).slice(3, 0, attention.keys()) > 0;
  }
  // Where each sequence's keys end and then, if the mask is twice as long, where they start.
  Expr size = mask.withRank(1).size(0);
  builder.require(size - batch, "the mask, {0}, is shorter than the batch", mask);
  auto bounds = [&](Expr first) {
    return asIndex(mask.slice(0, first, batch)).unsqueeze({1, 2, 3});
  };
  Tensor key = attention.keyIndex(), kept = key < bounds(0);
  Expr hasStarts =
      builder.known.less(2 * batch - 1, size) * builder.known.less(size, 2 * batch + 1);
  if (size == batch || hasStarts == 0)
    return kept;
  return kept & (key >= bounds(batch * hasStarts) * builder.iota(hasStarts));
}

/// The attributes and masks that Attention and MultiHeadAttention share.
Attention maskedAttention(const Node &node, llvm::ArrayRef<Tensor> operands, Tensor mask,
                          Tensor bias, Expr past) {
  Builder &builder = node.builder;
  Tensor query = operands[0];
  Attention attention(query, operands[1], operands[2]);
  readScale(node, attention);
  if (mask) {
    // Padding is finite, so a sequence that is all padding attends to all of it.
    Tensor filter = builder.splat(node.real("mask_filter_value", -10000), query.type());
    attention.addBias(where(unpadded(mask, attention, query.size(0), past), 0, filter));
  }
  if (bias)
    attention.addBias(bias);
  // A single query sees every key, even if these are another sequence's.
  if (node.flag("unidirectional")) {
    Expr isSingle = builder.known.less(attention.queries(), 2);
    Expr others = attention.keys() - past - attention.queries();
    attention.allow(attention.keyIndex() <=
                    attention.queryIndex() + builder.iota(past + isSingle * others));
  }
  return attention;
}

/// Cuts the last axis into the query, the key and the value.
std::array<Tensor, 3> splitPacked(Tensor packed, ShapeRef widths) {
  Builder &builder = packed.builder();
  check(widths.size() == 3, "`qkv_hidden_sizes` has {0} entries, not 3", widths.size());
  for (Expr width : widths)
    builder.require(width - 1, "the query, the key or the value has the size {0}", width);
  builder.unify(widths[0] + widths[1] + widths[2], packed.size(-1),
                "cannot divide {0} into a query, a key and a value", packed);
  return {packed.slice(-1, 0, widths[0]), packed.slice(-1, widths[0], widths[1]),
          packed.slice(-1, widths[0] + widths[1], widths[2])};
}

/// What Attention and QAttention do with the projection of their input.
Results attendPacked(const Node &node, Tensor packed, Tensor mask, Tensor past, Tensor scoreBias) {
  refuseFlag(node, "do_rotary");
  refuseFlag(node, "past_present_share_buffer");

  if (Tensor bias = node.optionalInput(2))
    packed = packed + bias.conformTo(packed.size(2));
  std::array operands =
      splitPacked(packed, node.has("qkv_hidden_sizes")
                              ? llvm::to_vector_of<Expr, 4>(node.integers("qkv_hidden_sizes"))
                              : Shape(3, floorDiv(packed.size(2), 3)));
  for (Tensor &operand : operands)
    operand = splitHeads(operand, node.positive("num_heads"));

  auto &[query, key, value] = operands;
  if (past) {
    key = concat({select(past.withRank(5), 0, 0), key}, 2);
    value = concat({select(past, 0, 1), value}, 2);
  }
  Attention attention = maskedAttention(node, operands, mask, scoreBias, past ? past.size(3) : 0);
  return {joinHeads(attention.output()),
          node.hasOutput(1) ? concat({key.unsqueeze(0), value.unsqueeze(0)}, 0) : Tensor()};
}

Results projectedAttention(Node &node) {
  return attendPacked(node, matmul(node.input(0).withRank(3), node.input(1).withRank(2)),
                      node.optionalInput(3), node.optionalInput(4), node.optionalInput(5));
}

Results quantizedAttention(Node &node) {
  Tensor sums = integerProduct(node.input(0).withRank(3), node.optionalInput(6),
                               node.input(1).withRank(2), node.optionalInput(7));
  Tensor scale = node.input(3).widen() * node.input(4).widen();
  return attendPacked(node, (sums.cast(scale.type()) * scale).cast(node.input(3).type()),
                      node.optionalInput(5), node.optionalInput(8), {});
}

/// The query, the key and the value of MultiHeadAttention, with their bias.
std::array<Tensor, 3> multiHeadOperands(const Node &node) {
  // A packed operand is [batch, sequence, heads, part, size].
  auto part = [](Tensor packed, int64_t position) {
    return select(packed, 3, position).merge(2, 2);
  };
  Tensor first = node.input(0);
  std::array<Tensor, 3> operands;
  if (first.rank() == 5)
    operands = {part(first, 0), part(first, 1), part(first, 2)};
  else if (node.input(1).rank() == 5)
    operands = {first, part(node.input(1), 0), part(node.input(1), 1)};
  else
    operands = {first, node.input(1), node.input(2)};

  int64_t heads = node.positive("num_heads");
  std::array<Tensor, 3> biases;
  if (Tensor bias = node.optionalInput(3)) {
    Expr width = operands[0].size(-1);
    biases = splitPacked(bias.withRank(1), {width, width, bias.size(0) - 2 * width});
  }
  // Keys and values with their heads apart come from a cache, and have had their bias.
  for (auto [operand, bias] : llvm::zip_equal(operands, biases))
    if (operand.rank() != 4)
      operand = splitHeads(bias ? operand + bias : operand, heads);
  return operands;
}

Results multiHeadAttention(Node &node) {
  refuseInput(node, 8, "past_sequence_length");
  refuseInput(node, 9, "cache_indirection");
  std::array operands = multiHeadOperands(node);
  auto &[query, key, value] = operands;
  Tensor past = node.optionalInput(6);
  if (past) {
    key = concat({past, key}, 2);
    value = concat({node.input(7), value}, 2);
  }
  Attention attention = maskedAttention(node, operands, node.optionalInput(4),
                                        node.optionalInput(5), past ? past.size(2) : 0);
  return {joinHeads(attention.output()), key, value,
          node.hasOutput(3) ? attention.scores(Attention::Biased) : Tensor()};
}

/// Rotates by the rows of the tables at `positions`, which are [batch or 1, sequence].
Tensor rotateAt(Tensor x, Tensor positions, Tensor cosines, Tensor sines, bool interleaved) {
  auto rows = [&](Tensor table) { return take(table.withRank(2), 0, positions.withRank(2)); };
  return rotate(x, rows(cosines), rows(sines), interleaved);
}

/// [batch or 1, count] positions that count up from `starts`.
Tensor countFrom(Tensor starts, Expr count) {
  return starts.reshape({product(starts.shape()), 1}) +
         starts.builder().iota(Expr::index(0, count), count);
}

Tensor rotaryEmbedding(Node &node) {
  refuseFlag(node, "is_packed_batching");
  Tensor input = node.input(0), cosines = node.input(2).withRank(2), sines = node.input(3);
  int64_t width = node.integer("rotary_embedding_dim", 0);
  Tensor x = input;
  if (input.rank() == 3)
    x = splitHeads(input, width > 0 ? node.positive("num_heads")
                                    : floorDiv(input.size(2), 2 * cosines.size(1)));
  Expr half = floorDiv(width > 0 ? width : x.withRank(4).size(3), 2);
  node.builder.require(min(cosines.size(1), sines.withRank(2).size(1)) - half,
                       "a table, {0}, has fewer than {1} columns", cosines, half);
  Tensor positions = asIndex(node.input(1));
  if (positions.rank() < 2)
    positions = countFrom(positions.scalar(), x.size(2));
  Tensor y = rotateAt(x, positions, cosines.slice(1, 0, half), sines.slice(1, 0, half),
                      node.flag("interleaved"));
  return input.rank() == 3 ? joinHeads(y) : y;
}

std::array<Tensor, 3> groupedOperands(const Node &node) {
  int64_t heads = node.positive("num_heads"), shared = node.positive("kv_num_heads");
  std::array operands{node.input(0).withRank(3), node.optionalInput(1), node.optionalInput(2)};
  auto &[query, key, value] = operands;
  if (!key) {
    Expr size = floorDiv(query.size(2), heads + 2 * shared);
    operands = splitPacked(query, {heads * size, shared * size, shared * size});
  }
  check(bool(value), "input 2 is missing");
  operands = {splitHeads(query, heads), splitHeads(key, shared), splitHeads(value, shared)};
  if (node.optionalInput(14)) {
    auto norm = [&](Tensor x, size_t weight, StringRef attribute) {
      double epsilon = node.real(attribute, node.real("qk_norm_epsilon", 1e-6F));
      return normalize(x, 3, epsilon, /*centered=*/false) * node.input(weight).cast(x.type());
    };
    query = norm(query, 14, "q_norm_epsilon");
    key = norm(key, 15, "k_norm_epsilon");
  }
  return operands;
}

/// A cache of `size` rows: each sequence's first `starts` rows of `past`, then `added`, then zeros.
Tensor appendToCache(Tensor past, Tensor added, Tensor starts, Expr size) {
  Builder &builder = added.builder();
  Shape shape(added.shape());
  shape[2] = size;
  Tensor row = builder.iota(Expr::index(0, size), {size, 1}) - starts.along(0, added);
  Tensor isAdded = (row >= 0) & (row < builder.iota(added.size(2)));
  Tensor fresh = gather(added, 2, where(isAdded, row, 0).broadcastTo(shape),
                        permute(identityMap(shape), {0, 1, 3}));
  fresh = where(isAdded, fresh, 0);
  if (!past)
    return fresh;
  past = past.conformTo({shape[0], shape[1], past.withRank(4).size(2), shape[3]});
  return where(row < 0, past.pad(Index(4, 0), shape, graph::numberOf(past.type(), 0)), fresh);
}

void rotateIfAsked(const Node &node, Tensor &query, Tensor &key, Tensor starts) {
  if (!node.flag("do_rotary"))
    return;
  Tensor positions =
      node.optionalInput(9) ? asIndex(node.input(9)) : countFrom(starts, query.size(2));
  for (Tensor *x : {&query, &key})
    *x = rotateAt(*x, positions, node.input(7), node.input(8), node.flag("rotary_interleaved"));
}

/// In a decoder there is one sequence, and the lengths follow from its cache's.
Results attendToCache(const Node &node, Tensor query, Tensor key, Tensor value) {
  check(node.flag("causal", true) && !node.optionalInput(10) && !node.optionalInput(11) &&
            node.integer("smooth_softmax", 0) != 1,
        "to generate, attention must be causal, with no bias, sinks or smooth softmax");
  rotateIfAsked(node, query, key, node.builder.iota(node.input(3).withRank(4).size(2)));
  auto byToken = [](Tensor x) { return x.transpose({0, 2, 1, 3}).merge(0, 2); };
  double scale = node.real("scale", 0);
  Tensor result = attendCached(byToken(query), byToken(key), byToken(value),
                               {scale != 0 ? std::optional(scale) : std::nullopt,
                                std::max(node.real("softcap", 0), 0.0),
                                std::max<int64_t>(node.integer("local_window_size", -1), 0)});
  return {result.merge(1, 2).unsqueeze(0)};
}

/// Each sequence of the batch has a length of its own, and the caches may have rows to spare.
Results groupQueryAttention(Node &node) {
  Builder &builder = node.builder;
  refuseFlag(node, "sliding_window_cache");
  refuseInput(node, 12, "k_scale");
  refuseInput(node, 13, "v_scale");
  auto [query, key, value] = groupedOperands(node);
  if (builder.isDecoder)
    return attendToCache(node, query, key, value);
  Expr batch = query.size(0), count = query.size(2);
  auto perSequence = [&](Tensor x) {
    return asIndex(x.reshape(product(x.shape())).conformTo(batch));
  };

  Expr total = only(node.shapeInput(6, "total_sequence_length"), "total_sequence_length");
  Tensor past = node.optionalInput(3), lengths = checkedUpTo(perSequence(node.input(5)) + 1, total);
  // A first prompt may be padded, and so longer than `lengths`.
  Tensor starts = node.optionalInput(16) ? lengths - perSequence(node.input(16))
                                         : (lengths - builder.iota(count)) *
                                               builder.iota(builder.known.less(count, total));

  rotateIfAsked(node, query, key, starts);
  Expr size = past ? max(total, past.withRank(4).size(2)) : total;
  builder.require(size - key.size(2), "`total_sequence_length` is less than the sequence of {0}",
                  key);
  key = appendToCache(past, key, starts, size);
  value = appendToCache(node.optionalInput(4), value, starts, size);

  Attention attention(query, key.slice(2, 0, total), value.slice(2, 0, total));
  readScale(node, attention);
  attention.softcap = node.real("softcap", 0);
  attention.sinks = node.optionalInput(11);
  if (!attention.sinks && node.integer("smooth_softmax", 0) == 1)
    attention.sinks = builder.splat(0, query.type(), query.size(1));
  if (Tensor bias = node.optionalInput(10))
    attention.addBias(bias);
  Tensor distance = starts.along(0, query) + attention.queryIndex() - attention.keyIndex();
  attention.allow(attention.keyIndex() < lengths.along(0, query));
  if (node.flag("causal", true))
    attention.allow(distance >= 0);
  if (int64_t window = node.integer("local_window_size", -1); window >= 0)
    attention.allow(distance < builder.iota(window));

  Results results{joinHeads(attention.output()), key, value};
  if (node.hasOutput(3))
    results.push_back(attention.scores(node.integer("qk_output", 0) == 2 ? Attention::Weights
                                                                         : Attention::Scaled));
  return results;
}

} // namespace

void addMicrosoftAttention(Registry &registry) {
  registry.add("com.microsoft.Attention", 1, projectedAttention,
               "no `do_rotary` or `past_present_share_buffer`");
  registry.add("com.microsoft.QAttention", 1, quantizedAttention,
               "no `do_rotary` or `past_present_share_buffer`");
  registry.add("com.microsoft.MultiHeadAttention", 1, multiHeadAttention,
               "no `past_sequence_length` or `cache_indirection`");
  registry.add("com.microsoft.GroupQueryAttention", 1, groupQueryAttention,
               "no quantised or sliding cache");
  registry.add("com.microsoft.RotaryEmbedding", 1, rotaryEmbedding, "no `is_packed_batching`");
}

} // namespace corbel::importer
