// What the attention operators of ONNX and of ONNX Runtime share. Unless said otherwise, a tensor
// is [batch, heads, sequence, size].

#pragma once

#include "compiler/import/Node.h"

namespace corbel::importer {

/// From [batch, sequence, heads × size].
inline Tensor splitHeads(Tensor x, Expr heads) {
  return x.withRank(3).split(2, {heads, floorDiv(x.size(2), heads)}).transpose({0, 2, 1, 3});
}
/// To [batch, sequence, heads × size].
inline Tensor joinHeads(Tensor x) { return x.transpose({0, 2, 1, 3}).merge(2, 2); }

/// Turns pairs among the first elements of each head by the angles of the tables, which are
/// [batch, sequence, pairs]. A pair is two neighbours if `interleaved`, and else half the turned
/// elements apart.
Tensor rotate(Tensor x, Tensor cosines, Tensor sines, bool interleaved);

struct CachedAttentionSettings {
  /// By default 1 / sqrt(size).
  std::optional<double> scale;
  double softcap = 0;
  int64_t window = 0;
};

/// `graph.cached_attention` on operands of [tokens, heads, size], as the result is.
Tensor attendCached(Tensor query, Tensor key, Tensor value,
                    const CachedAttentionSettings &settings);
/// Fails unless that has a kernel.
void checkCachedHeads(Expr heads, Expr keyHeads, Expr size);

/// softmax(cap(scale × query × keyᵀ) + bias) × value, with the mask gathered a rule at a time.
/// Masks and biases broadcast to [batch, heads, queries, keys].
class Attention {
public:
  /// Several heads of the query may share one of the key and the value.
  Attention(Tensor query, Tensor key, Tensor value);

  Expr queries() const { return query.size(2); }
  Expr keys() const { return key.size(2); }
  /// Each score's place among the queries, and among the keys.
  Tensor queryIndex() const;
  Tensor keyIndex() const;

  void addBias(Tensor more);
  /// Masks the scores where `condition` is false.
  void allow(Tensor condition) { allowed = allowed ? allowed & condition : condition; }

  Tensor output() const;

  /// The scores at each stage, for an operator that gives them out.
  enum Stage : uint8_t { Scaled, Capped, Biased, Weights };
  Tensor scores(Stage stage) const;

  /// By default 1 / sqrt(size).
  std::optional<double> scale;
  /// If positive, a score `s` becomes softcap × tanh(s / softcap).
  double softcap = 0;
  /// For each head, one more score in the softmax, whose value is zero.
  Tensor sinks;

private:
  Shape scoreShape() const { return {query.size(0), query.size(1), queries(), keys()}; }
  /// The query and its scale, into which one that is not a constant is folded.
  std::pair<Tensor, double> scaledQuery() const;
  /// The bias and the mask in one; null if there is neither.
  Tensor wholeBias() const;
  /// `x`, which has the scores' shape, with the sinks after the last key.
  Tensor withSinks(Tensor x) const;

  Tensor query, key, value, bias, allowed;
};

} // namespace corbel::importer
