// How the importer refuses a model. The exception never leaves `importModel`, and must not be
// thrown from a callback that MLIR runs.

#pragma once

#include "runtime/support/Text.h"

#include "llvm/Support/FormatVariadic.h"

#include <stdexcept>

namespace corbel::importer {

using runtime::printable;
using runtime::quote;

/// A cause, meant for the user. Whoever catches it adds the file's name.
struct ImportError : std::runtime_error {
  using runtime_error::runtime_error;
  /// Whether the message names its node already.
  bool namesNode = false;
};

template <typename... Arguments>
[[noreturn]] void fail(const char *format, const Arguments &...arguments) {
  throw ImportError(llvm::formatv(format, arguments...).str());
}

template <typename... Arguments>
void check(bool condition, const char *format, const Arguments &...arguments) {
  if (!condition)
    fail(format, arguments...);
}

} // namespace corbel::importer
