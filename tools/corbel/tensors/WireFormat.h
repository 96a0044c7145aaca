// Protobuf's wire format, which is all that ONNX's data files need of it.

#pragma once

#include "tools/corbel/tensors/Formats.h"

namespace corbel::cli::wire {

enum Type : uint8_t { Varint = 0, Fixed64 = 1, LengthDelimited = 2, Fixed32 = 5 };

inline runtime::Error malformed() {
  return badFile("it is not a tensor in .npy, .npz or ONNX .pb format");
}

inline uint64_t readVarint(ByteReader &reader) {
  uint64_t value = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    auto byte = reader.read<uint8_t>();
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80)
      return value;
  }
  throw malformed();
}

inline uint64_t readNumber(ByteReader &reader, Type type) {
  switch (type) {
  case Varint:
    return readVarint(reader);
  case Fixed64:
    return reader.read<uint64_t>();
  case Fixed32:
    return reader.read<uint32_t>();
  default:
    throw malformed();
  }
}

struct Field {
  uint64_t number;
  Type type;
  /// Of its value, or of its packed values.
  std::string_view bytes;
};

template <typename Visit> void forEachField(std::string_view message, Visit visit) {
  for (ByteReader reader(message); !reader.rest.empty();) {
    uint64_t key = readVarint(reader);
    Field field = {key / 8, static_cast<Type>(key % 8), reader.rest};
    if (field.type == LengthDelimited) {
      field.bytes = reader.take(readVarint(reader));
    } else {
      readNumber(reader, field.type);
      field.bytes.remove_suffix(reader.rest.size());
    }
    visit(field);
  }
}

/// Calls `visit` with the bytes of each occurrence of one field.
template <typename Visit>
void forEachField(std::string_view message, uint64_t number, Visit visit) {
  forEachField(message, [&](const Field &field) {
    if (field.number == number)
      visit(field.bytes);
  });
}

/// A message that refers to its large fields, rather than copying them.
class Message {
public:
  void addNumber(uint64_t field, uint64_t value) {
    addVarint(field * 8 + Varint);
    addVarint(value);
  }

  /// `bytes` must outlive the message.
  void addBytes(uint64_t field, std::string_view bytes) {
    constexpr size_t largest = 1 << 16; // To copy. Above it, a write of its own costs no more.
    addLength(field, bytes.size());
    if (bytes.size() <= largest)
      parts.back().own += bytes;
    else
      parts.back().borrowed = bytes, parts.emplace_back();
  }

  void addMessage(uint64_t field, const Message &message) {
    size_t size = 0;
    for (const Part &part : message.parts)
      size += part.own.size() + part.borrowed.size();
    addLength(field, size);
    parts.back().own += message.parts.front().own;
    parts.back().borrowed = message.parts.front().borrowed;
    parts.insert(parts.end(), message.parts.begin() + 1, message.parts.end());
  }

  /// The message is these, one after another. The last borrows nothing.
  struct Part {
    std::string own;
    std::string_view borrowed;
  };
  std::vector<Part> parts = {{}};

private:
  void addLength(uint64_t field, uint64_t length) {
    addVarint(field * 8 + LengthDelimited);
    addVarint(length);
  }

  void addVarint(uint64_t value) {
    for (; value >= 0x80; value >>= 7)
      parts.back().own += static_cast<char>(value | 0x80);
    parts.back().own += static_cast<char>(value);
  }
};

} // namespace corbel::cli::wire
