// The families of models that can be built from a config and a checkpoint.

#pragma once

#include "compiler/import/decoder/Checkpoint.h"

namespace corbel::importer {

struct Ingredients {
  const Config &config;
  const Checkpoint &checkpoint;
  /// Both are [tokens].
  Tensor tokens, positions;
  int64_t maxLength;
};

/// Gives the logits, as [tokens, vocabulary].
using Architecture = Tensor (*)(const Ingredients &);

/// Fails if there is none, and points to the ONNX route.
Architecture findArchitecture(const Config &config);

} // namespace corbel::importer
