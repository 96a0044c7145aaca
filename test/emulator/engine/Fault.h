// What the emulator throws when a kernel does something that a GPU would not forgive.

#pragma once

#include "runtime/support/Text.h"

#include <stdexcept>

namespace corbel::emulator {

using runtime::concat;

class Fault : public std::runtime_error {
public:
  /// The message is the parts, strings and integers, one after another.
  template <typename... Parts>
  explicit Fault(const Parts &...parts) : std::runtime_error(concat(parts...)) {}
};

} // namespace corbel::emulator
