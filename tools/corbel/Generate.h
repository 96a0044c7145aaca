// Makes up the inputs that a user has not given.

#pragma once

#include "tools/corbel/Commands.h"
#include "tools/corbel/Inputs.h"

#include <functional>

namespace corbel::cli {

/// Runs the model, and returns whether its results are free of NaN.
using Trial = std::function<bool(const Inputs &)>;

/// A trial in a session of its own.
Trial runOnce(std::shared_ptr<const runtime::Model> model, unsigned threads);

/// Fills the empty places with values that suit the inputs' names and types, the same each time.
/// An artifact does not say which values its model accepts, so they get plainer until they pass the
/// trial. If none runs, this throws the first error. Beside given inputs, an optional stays absent.
/// Returns which were generated; with none to generate, there is no trial.
std::vector<bool> generateInputs(const runtime::Signature &signature, Inputs &inputs,
                                 const Dims &dims, const Trial &trial);

} // namespace corbel::cli
