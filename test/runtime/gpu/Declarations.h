// Compares a function as the runtime declares it with the same function in a vendor's header.

#pragma once

#include "runtime/drivers/gpu/Library.h"
#include "runtime/support/Text.h"

#include <gtest/gtest.h>

namespace corbel::test {

/// What the calling convention sees of a type. An opaque handle is a word, as is a device's pointer
/// whether the header makes it an integer or not, but a pointer to a result has that result's
/// shape.
template <typename Type> std::string shapeOf() {
  using Pointee = std::remove_cv_t<std::remove_pointer_t<Type>>;
  if constexpr (std::is_pointer_v<Type> && std::is_scalar_v<Pointee>)
    return "*" + shapeOf<Pointee>();
  else
    return runtime::concat(std::is_floating_point_v<Type> ? "f" : "i", 8 * sizeof(Type));
}

template <typename Result, typename... Parameters>
std::vector<std::string> signatureOf(Result (*)(Parameters...)) {
  return {shapeOf<Result>(), shapeOf<Parameters>()...};
}

#define CORBEL_EXPANDED(name) #name

/// `spelling` is the symbol as the runtime looks it up, before the header's macros rename it.
#define EXPECT_DECLARED(spelling, symbol, ...)                                                     \
  EXPECT_EQ(signatureOf(static_cast<runtime::gpu::Status (*)(__VA_ARGS__)>(nullptr)),              \
            signatureOf(static_cast<decltype(&(symbol))>(nullptr)))                                \
      << (spelling)

#define EXPECT_SAME_VALUE(ours, theirs) EXPECT_EQ(static_cast<int>(ours), static_cast<int>(theirs))

} // namespace corbel::test
