// A tensor in memory.

#include "tools/corbel/tensors/Tensor.h"

#include "runtime/support/ElementType.h"

#include <algorithm>
#include <cstring>

namespace corbel::cli {

Tensor::Tensor(corbel_type type, std::vector<int64_t> shape)
    : type(type), dims(std::move(shape)), size(sizeOf(type, dims)),
      storage(platform::Mapping::allocate(size)) {}

size_t Tensor::sizeOf(corbel_type type, std::span<const int64_t> dims) {
  if (std::optional<uint64_t> bytes = runtime::tensorBytes(type, dims))
    return *bytes;
  throw runtime::Error(CORBEL_ERROR_TENSOR, runtime::formatTensorType(type, dims),
                       " is not a possible shape");
}

Tensor::Tensor(std::vector<int64_t> shape, std::span<const std::string> strings)
    : Tensor(CORBEL_STRING, std::move(shape)) {
  for (const std::string &string : strings)
    text.insert(text.end(), string.begin(), string.end());
  auto *element = reinterpret_cast<corbel_string *>(bytes().data());
  const char *next = text.data();
  for (const std::string &string : strings) {
    *element++ = {next, string.size()};
    next += string.size();
  }
}

void Tensor::deposit(uint64_t index, unsigned bits, uint64_t value) {
  uint64_t position = index * bits;
  if (bits % 8 == 0) {
    std::memcpy(&bytes()[position / 8], &value, bits / 8);
    return;
  }
  for (unsigned bit = 0; bit < bits; ++bit, ++position)
    bytes()[position / 8] |= std::byte((value >> bit & 1) << position % 8);
}

void Tensor::interpretAs(corbel_type wanted) {
  unsigned bits = runtime::typeInfo(wanted).bits;
  if (!isOpaque || wanted < CORBEL_BFLOAT16 || std::max(bits, 8U) != runtime::typeInfo(type).bits)
    return;
  if (bits < 8) {
    Tensor packed(wanted, dims);
    for (size_t index = 0; index < size; ++index)
      packed.deposit(index, bits, static_cast<uint64_t>(bytes()[index]));
    *this = std::move(packed);
  }
  type = wanted;
  isOpaque = false;
}

} // namespace corbel::cli
