// A tensor in memory.

#pragma once

#include "runtime/include/corbel.h"
#include "runtime/platform/Memory.h"
#include "runtime/support/Error.h"

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace corbel::cli {

/// Dense, row-major and little-endian.
class Tensor {
public:
  /// Filled with zeros, or with empty strings.
  Tensor(corbel_type type, std::vector<int64_t> dims);

  /// The size that such a tensor has. Throws if the dimensions make no sense.
  static size_t sizeOf(corbel_type type, std::span<const int64_t> dims);

  /// A tensor of strings, with a copy of them.
  Tensor(std::vector<int64_t> dims, std::span<const std::string> strings);

  /// An array of bytes or pairs of bytes whose file does not say what they are, as NumPy saves the
  /// types that it lacks.
  bool isOpaque = false;
  /// Gives an opaque tensor a type that NumPy lacks, if that has elements of its size.
  void interpretAs(corbel_type wanted);

  /// Sets element `index`, which is still zero, of those of `bits` bits.
  void deposit(uint64_t index, unsigned bits, uint64_t value);

  std::span<std::byte> bytes() const { return storage.bytes().first(size); }
  corbel_tensor view() const {
    return {sizeof(corbel_tensor), type, dims.size(), dims.data(), bytes().data(), size};
  }

private:
  corbel_type type;
  std::vector<int64_t> dims;
  size_t size;
  platform::Mapping storage;
  /// What the strings point into.
  std::vector<char> text;
};

/// What the parsers throw. The message continues "PATH: ".
template <typename... Parts> runtime::Error badFile(const Parts &...parts) {
  return runtime::Error(CORBEL_ERROR_FILE, parts...);
}

} // namespace corbel::cli
