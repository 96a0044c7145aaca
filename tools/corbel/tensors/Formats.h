// The parsers and writers of the tensor file formats.

#pragma once

#include "tools/corbel/tensors/Files.h"

#include <cstring>
#include <optional>

namespace corbel::cli {

inline constexpr std::string_view npyMagic = "\x93NUMPY";
inline constexpr std::string_view zipMagic = "PK";

Tensor parseNpy(std::string_view content);
std::vector<ArchiveEntry> parseNpz(std::string_view content);
Tensor parseTensorProto(std::string_view message);
Value parseValueProto(std::string_view message, ValueType type);

/// What goes before a tensor's bytes in a file; none for a type that NumPy lacks.
std::optional<std::string> npyHeader(const corbel_tensor &tensor);

namespace wire {
class Message;
} // namespace wire
wire::Message tensorProto(std::string_view name, const corbel_tensor &tensor);
wire::Message valueProto(std::string_view name, ValueType type, const ValueView &tensors);

/// Takes little-endian values off the front of some bytes, and throws at their end.
class ByteReader {
public:
  explicit ByteReader(std::string_view bytes, uint64_t offset = 0) : rest(bytes) { take(offset); }

  std::string_view take(uint64_t count) {
    if (count > rest.size())
      throw badFile("the file is truncated or damaged");
    std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(count);
    return taken;
  }

  template <typename T> T read() {
    T value;
    std::string_view bytes = take(sizeof(T));
    std::memcpy(&value, bytes.data(), bytes.size());
    return value;
  }

  std::string_view rest;
};

} // namespace corbel::cli
