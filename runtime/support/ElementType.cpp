// The names and sizes of element types, and of tensors made of them.

#include "runtime/support/ElementType.h"

#include "runtime/artifact/Format.h"
#include "runtime/support/Text.h"

#include <algorithm>
#include <array>

namespace corbel::runtime {

static constexpr auto types = std::to_array<TypeInfo>({
    {"unknown", 0, 1},
    {"float32", 32, 4},
    {"uint8", 8, 1},
    {"int8", 8, 1},
    {"uint16", 16, 2},
    {"int16", 16, 2},
    {"int32", 32, 4},
    {"int64", 64, 8},
    {"string", 8 * sizeof(corbel_string), alignof(corbel_string)},
    {"bool", 8, 1},
    {"float16", 16, 2},
    {"float64", 64, 8},
    {"uint32", 32, 4},
    {"uint64", 64, 8},
    {"complex64", 64, 4},
    {"complex128", 128, 8},
    {"bfloat16", 16, 2},
    {"float8e4m3fn", 8, 1},
    {"float8e4m3fnuz", 8, 1},
    {"float8e5m2", 8, 1},
    {"float8e5m2fnuz", 8, 1},
    {"uint4", 4, 1},
    {"int4", 4, 1},
    {"float4e2m1", 4, 1},
    {"float8e8m0", 8, 1},
    {"uint2", 2, 1},
    {"int2", 2, 1},
    {"float6e2m3", 6, 1},
    {"float6e3m2", 6, 1},
});
static_assert(types.size() == static_cast<size_t>(artifact::ElementType::MAX) + 1);

const TypeInfo &typeInfo(corbel_type type) {
  return types[static_cast<size_t>(type) < types.size() ? type : 0];
}

std::optional<uint64_t> tensorBytes(corbel_type type, std::span<const int64_t> dims) {
  if (std::ranges::any_of(dims, [](int64_t dim) { return dim < 0; }))
    return std::nullopt;
  if (std::ranges::count(dims, 0) != 0)
    return 0;
  int64_t bits = typeInfo(type).bits;
  for (int64_t dim : dims)
    if (__builtin_mul_overflow(bits, dim, &bits))
      return std::nullopt;
  return (static_cast<uint64_t>(bits) + 7) / 8;
}

std::string formatTensorType(corbel_type type, std::span<const int64_t> dims) {
  return concat(typeInfo(type).name, " [", join(dims), "]");
}

} // namespace corbel::runtime
