// Tabulates the rotary embedding's cosines and sines.

#include "compiler/import/decoder/Rotary.h"

#include "compiler/import/Error.h"

#include <numbers>

using namespace llvm;

namespace corbel::importer {
namespace {

constexpr double fullTurn = 2 * std::numbers::pi;

struct Spectrum {
  /// Radians for each position. They and the angles are f32, as they were in training.
  std::vector<float> frequencies;
  double amplitude = 1;

  /// Divides each frequency by `factor`, to the extent that `share` gives, from 0 to 1.
  void slowDown(double factor, function_ref<double(size_t pair, double frequency)> share) {
    for (auto [pair, frequency] : enumerate(frequencies))
      frequency = float(std::lerp(double(frequency), frequency / factor,
                                  std::clamp(share(pair, frequency), 0.0, 1.0)));
  }
};

/// Llama 3.1 slows the pairs that made few turns over the original length.
void scaleAsLlama3(Spectrum &spectrum, const Config &scaling) {
  double length = scaling.real("original_max_position_embeddings");
  double few = scaling.real("low_freq_factor"), many = scaling.real("high_freq_factor");
  spectrum.slowDown(scaling.real("factor"), [&](size_t, double frequency) {
    return (many - length * frequency / fullTurn) / (many - few);
  });
}

/// YaRN does the same on a ramp over the pairs' numbers, and sharpens the softmax.
void scaleAsYarn(Spectrum &spectrum, const Config &scaling, double base, double trained) {
  double length = scaling.real("original_max_position_embeddings", trained);
  double factor = scaling.real("factor", trained / length),
         pairs = double(spectrum.frequencies.size());
  auto pairWith = [&](double turns) {
    return pairs * std::log(length / (turns * fullTurn)) / std::log(base);
  };
  double first = pairWith(scaling.real("beta_fast", 32)),
         last = pairWith(scaling.real("beta_slow", 1));
  if (scaling.flag("truncate", true)) {
    first = std::floor(first);
    last = std::ceil(last);
  }
  first = std::max(first, 0.0);
  last = std::min(last, 2 * pairs - 1);
  spectrum.slowDown(factor, [&](size_t pair, double) {
    return (double(pair) - first) / (last == first ? 1e-3 : last - first);
  });
  check(!scaling.find("mscale"), "YaRN with \"mscale\" is not supported");
  spectrum.amplitude = scaling.real("attention_factor", 1 + 0.1 * std::log(std::max(factor, 1.0)));
}

Spectrum spectrumOf(const Config &config, int64_t headSize, int64_t maxLength) {
  // transformers 5 has moved the base in with the scaling, under a new name.
  Config scaling = config.section(config.find("rope_scaling") ? "rope_scaling" : "rope_parameters")
                       .value_or(config);
  double base = scaling.real("rope_theta", config.real("rope_theta", 10000));
  check(headSize % 2 == 0 &&
            scaling.real("partial_rotary_factor", config.real("partial_rotary_factor", 1)) == 1,
        "only whole heads of an even size can be rotated");
  Spectrum spectrum;
  for (int64_t i = 0; i < headSize; i += 2)
    spectrum.frequencies.push_back(1 / std::pow(float(base), float(i) / float(headSize)));

  StringRef type = scaling.text("rope_type", scaling.text("type", "default"));
  int64_t trained = config.size("max_position_embeddings", maxLength);
  if (type == "linear")
    spectrum.slowDown(scaling.real("factor"), [](size_t, double) { return 1; });
  else if (type == "llama3")
    scaleAsLlama3(spectrum, scaling);
  else if (type == "yarn")
    scaleAsYarn(spectrum, scaling, base, double(trained));
  else if (type == "dynamic")
    check(maxLength <= trained,
          "past {0} tokens, dynamic RoPE scaling changes the keys in the "
          "cache; give --max-seq-len at most that",
          trained);
  else
    check(type == "default",
          "the RoPE scaling {0} is not supported; those are linear, llama3, yarn "
          "and dynamic",
          quote(type));
  check(all_of(spectrum.frequencies, [](float x) { return std::isfinite(x); }),
        "config.json gives RoPE frequencies that are not finite");
  return spectrum;
}

} // namespace

Rotary::Rotary(const Config &config, int64_t headSize, Tensor positions, int64_t maxLength) {
  Builder &builder = positions.builder();
  Spectrum spectrum = spectrumOf(config, headSize, maxLength);
  auto lookUp = [&](double (*function)(double)) {
    std::vector<float> table;
    for (int64_t position : seq(maxLength))
      for (float frequency : spectrum.frequencies)
        table.push_back(float(spectrum.amplitude * function(float(position) * frequency)));
    Tensor all = builder.constant<float>(table, {maxLength, headSize / 2}, builder.getF32Type());
    return take(all, 0, positions).unsqueeze(1);
  };
  Tensor cosine = lookUp(std::cos), sine = lookUp(std::sin);
  cosines = concat({cosine, cosine}, 2);
  sines = concat({-sine, sine}, 2);
}

Tensor Rotary::operator()(Tensor x) const {
  Index partner = identityMap(x.shape());
  partner[2] = mod(partner[2] + floorDiv(x.size(2), 2), x.size(2));
  return x * cosines + x.view(x.shape(), partner) * sines;
}

} // namespace corbel::importer
