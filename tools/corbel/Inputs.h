// The inputs of `run` and `bench`, and how they are read from files.

#pragma once

#include "runtime/executor/Session.h"
#include "tools/corbel/tensors/Files.h"

namespace corbel::cli {

/// One place for each input of the model.
using Inputs = std::vector<std::optional<Value>>;

inline ValueType typeOf(const runtime::Port &port) {
  return {port.isSequence(), port.isOptional()};
}

ValueView viewOf(const std::optional<Value> &value);
ValueView viewOf(const runtime::Outputs &outputs, size_t index);

/// Each argument is [NAME=]FILE. Unnamed values fill the places that named ones leave, in order.
Inputs readInputs(const runtime::Signature &signature, std::span<const std::string> arguments);

/// `inputs` must outlive the session's runs.
void setInputs(runtime::Session &session, const Inputs &inputs);

} // namespace corbel::cli
