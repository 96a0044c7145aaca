// Chooses the next token from a row of logits.

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace corbel::runtime {

/// As in corbel_request, but with no stand-ins for defaults.
struct Sampling {
  double temperature = 0;
  size_t topK = SIZE_MAX;
  double topP = 1;
  uint64_t seed = 0;
  double presencePenalty = 0, frequencyPenalty = 0;
};

/// It keeps only working memory, so a choice depends on nothing but its arguments.
class Sampler {
public:
  explicit Sampler(size_t vocabulary);

  /// `generated` are the sequence's new tokens so far. The penalties are applied to `logits`.
  /// Nothing if one of those is NaN, or none is finite.
  std::optional<int32_t> choose(std::span<float> logits, const Sampling &sampling,
                                std::span<const int32_t> generated);

private:
  struct Candidate {
    float weight;
    int32_t token;
  };

  void penalize(std::span<float> logits, const Sampling &sampling,
                std::span<const int32_t> generated);
  void keepLikeliest(const Sampling &sampling);

  std::vector<Candidate> candidates;
  std::vector<bool> isSeen;
};

/// The logarithm of the softmax's denominator.
double logSumExp(std::span<const float> logits);

} // namespace corbel::runtime
