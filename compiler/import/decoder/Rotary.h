// Rotary position embeddings, as a Hugging Face config describes them.

#pragma once

#include "compiler/import/Builder.h"
#include "compiler/import/decoder/Config.h"

namespace corbel::importer {

class Rotary {
public:
  /// `positions` has one for each token, below `maxLength`.
  Rotary(const Config &config, int64_t headSize, Tensor positions, int64_t maxLength);

  /// Turns each element of [tokens, heads, size] with the one that is half a head away.
  Tensor operator()(Tensor x) const;

private:
  /// [tokens, 1, size]; the first half of the sines is negated.
  Tensor cosines, sines;
};

} // namespace corbel::importer
