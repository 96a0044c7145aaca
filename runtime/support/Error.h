// The exception that carries a failure from inside the runtime to the C API's border.

#pragma once

#include "runtime/include/corbel.h"
#include "runtime/support/Text.h"

#include <stdexcept>

namespace corbel::runtime {

class Error : public std::runtime_error {
public:
  /// The message is the parts, strings and integers, one after another.
  template <typename... Parts>
  explicit Error(corbel_status status, const Parts &...parts)
      : std::runtime_error(concat(parts...)), status(status) {}

  corbel_status status;
};

} // namespace corbel::runtime
