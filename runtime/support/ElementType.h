// The names and sizes of element types, and of tensors made of them.

#pragma once

#include "runtime/include/corbel.h"

#include <optional>
#include <span>
#include <string>

namespace corbel::runtime {

struct TypeInfo {
  const char *name;
  /// 0 for a type with no fixed size.
  unsigned bits;
  /// In bytes.
  unsigned alignment;
};

/// Any number that is not a type gives "unknown".
const TypeInfo &typeInfo(corbel_type type);

/// The size of a dense tensor; none if a dimension is negative or the size overflows.
std::optional<uint64_t> tensorBytes(corbel_type type, std::span<const int64_t> dims);

/// As in "float32 [1, 3, 224, 224]".
std::string formatTensorType(corbel_type type, std::span<const int64_t> dims);

} // namespace corbel::runtime
