// The inputs of `run` and `bench`: read from files, or made up.

#pragma once

#include "runtime/executor/Session.h"
#include "tools/corbel/tensors/Files.h"

namespace corbel::cli {

/// One place for each input of the model.
using Inputs = std::vector<std::optional<Value>>;

inline ValueType typeOf(const runtime::Port &port) {
  return {port.isSequence(), port.isOptional()};
}

ValueView viewOf(const Value &value);

/// Each argument is [NAME=]FILE. Unnamed values fill the places that named ones leave, in order.
Inputs readInputs(const runtime::Signature &signature, std::span<const std::string> arguments);

/// Inputs that a model is likely to accept, the same each time. Symbols not in `dims` are 1.
Inputs generateInputs(const runtime::Signature &signature,
                      std::span<const std::pair<std::string, int64_t>> dims);

/// `inputs` must outlive the session's runs.
void setInputs(runtime::Session &session, const Inputs &inputs);

} // namespace corbel::cli
