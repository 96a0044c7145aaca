// The names and sizes of element types, and of tensors made of them.

#pragma once

#include "runtime/include/corbel.h"

#include <optional>
#include <span>
#include <string>

namespace corbel::runtime {

struct TypeInfo {
  const char *name;
  /// As the caller sees an element: a string is a corbel_string.
  unsigned bits;
  /// In bytes.
  unsigned alignment;
};

/// Any number that is not a type gives "unknown".
const TypeInfo &typeInfo(corbel_type type);

/// What kernels see in place of an element: a string is its number.
constexpr corbel_type kernelType(corbel_type type) {
  return type == CORBEL_STRING ? CORBEL_INT32 : type;
}

/// The size of a dense tensor; none if a dimension is negative or the size overflows.
std::optional<uint64_t> tensorBytes(corbel_type type, std::span<const int64_t> dims);

/// As in "float32 [1, 3, 224, 224]".
std::string formatTensorType(corbel_type type, std::span<const int64_t> dims);

} // namespace corbel::runtime
