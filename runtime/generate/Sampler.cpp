// Greedy choice, and sampling with a temperature, top-k and top-p, in that order.

#include "runtime/generate/Sampler.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace corbel::runtime {

/// A token whose logit is this far below the greatest has a weight under 1e-10, and is left out.
static constexpr double negligible = 23;

/// NaN if any is.
static float greatestOf(std::span<const float> logits) {
  // Lanes of their own let the compiler use vectors.
  constexpr size_t lanes = 16;
  std::array<float, lanes> greatest;
  greatest.fill(-INFINITY);
  std::array<int32_t, lanes> isNaN{};
  auto visit = [&](size_t first, size_t count) {
    for (size_t lane = 0; lane < count; ++lane) {
      greatest[lane] = std::max(greatest[lane], logits[first + lane]);
      isNaN[lane] |= std::isnan(logits[first + lane]);
    }
  };
  size_t whole = logits.size() / lanes * lanes;
  for (size_t first = 0; first < whole; first += lanes)
    visit(first, lanes);
  visit(whole, logits.size() - whole);
  return std::ranges::any_of(isNaN, std::identity()) ? NAN : std::ranges::max(greatest);
}

double logSumExp(std::span<const float> logits) {
  float greatest = greatestOf(logits);
  double sum = 0;
  for (float logit : logits)
    sum += std::exp(logit - greatest);
  return greatest + std::log(sum);
}

/// A number in [0, 1): output `count` of SplitMix64, from a state that is itself its output.
static double uniform(uint64_t seed, uint64_t count) {
  auto output = [](uint64_t state, uint64_t number) {
    uint64_t x = state + (number + 1) * 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
  };
  return static_cast<double>(output(output(seed, 0), count) >> 11) * 0x1p-53;
}

Sampler::Sampler(size_t vocabulary) : isSeen(vocabulary) { candidates.reserve(vocabulary); }

void Sampler::penalize(std::span<float> logits, const Sampling &sampling,
                       std::span<const int32_t> generated) {
  for (int32_t token : generated) {
    logits[token] -= static_cast<float>(sampling.frequencyPenalty +
                                        (isSeen[token] ? 0 : sampling.presencePenalty));
    isSeen[token] = true;
  }
  for (int32_t token : generated)
    isSeen[token] = false;
}

void Sampler::keepLikeliest(const Sampling &sampling) {
  auto isLikelier = [](Candidate a, Candidate b) {
    return a.weight != b.weight ? a.weight > b.weight : a.token < b.token;
  };
  auto sortUpTo = [&](size_t sorted, size_t end) {
    auto at = [&](size_t position) {
      return candidates.begin() + static_cast<ptrdiff_t>(position);
    };
    std::partial_sort(at(sorted), at(end), candidates.end(), isLikelier);
  };
  if (sampling.topK < candidates.size()) {
    sortUpTo(0, sampling.topK);
    candidates.resize(sampling.topK);
  }
  if (sampling.topP >= 1)
    return;
  double wanted = 0;
  for (Candidate candidate : candidates)
    wanted += sampling.topP * candidate.weight;
  // The nucleus is mostly small, so the sorted part grows only as it is needed.
  constexpr size_t firstRun = 64;
  size_t kept = 0, sorted = 0;
  while (wanted > 0 && kept < candidates.size()) {
    if (kept == sorted) {
      sorted = std::min(8 * kept + firstRun, candidates.size());
      sortUpTo(kept, sorted);
    }
    wanted -= candidates[kept++].weight;
  }
  candidates.resize(kept);
}

std::optional<int32_t> Sampler::choose(std::span<float> logits, const Sampling &sampling,
                                       std::span<const int32_t> generated) {
  if (sampling.presencePenalty != 0 || sampling.frequencyPenalty != 0)
    penalize(logits, sampling, generated);
  float greatest = greatestOf(logits);
  if (!std::isfinite(greatest))
    return std::nullopt;
  if (sampling.temperature == 0)
    return std::ranges::find(logits, greatest) - logits.begin();

  candidates.clear();
  for (size_t token = 0; token < logits.size(); ++token)
    if (double gap = (greatest - logits[token]) / sampling.temperature; gap < negligible)
      candidates.push_back({std::exp(static_cast<float>(-gap)), static_cast<int32_t>(token)});
  keepLikeliest(sampling);

  double rest = 0;
  for (Candidate candidate : candidates)
    rest += candidate.weight;
  rest *= uniform(sampling.seed, generated.size());
  for (Candidate candidate : candidates) {
    rest -= candidate.weight;
    if (rest < 0)
      return candidate.token;
  }
  return candidates.back().token;
}

} // namespace corbel::runtime
