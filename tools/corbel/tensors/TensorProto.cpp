// ONNX's TensorProto, read and written straight in protobuf's wire format.

#include "runtime/support/ElementType.h"
#include "tools/corbel/tensors/Formats.h"

#include <algorithm>

namespace corbel::cli {
namespace {

/// The field numbers of onnx.proto.
enum FieldNumber : uint8_t {
  Dims = 1,
  DataType = 2,
  FloatData = 4,
  Int32Data = 5,
  Int64Data = 7,
  Name = 8,
  RawData = 9,
  DoubleData = 10,
  UInt64Data = 11,
  DataLocation = 14,
};

enum WireType : uint8_t { Varint = 0, Fixed64 = 1, LengthDelimited = 2, Fixed32 = 5 };

runtime::Error notATensor() {
  return badFile("it is not a tensor in .npy, .npz or ONNX .pb format");
}

uint64_t readVarint(ByteReader &reader) {
  uint64_t value = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    auto byte = reader.read<uint8_t>();
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80)
      return value;
  }
  throw notATensor();
}

uint64_t readNumber(ByteReader &reader, uint64_t wireType) {
  switch (wireType) {
  case Varint:
    return readVarint(reader);
  case Fixed64:
    return reader.read<uint64_t>();
  case Fixed32:
    return reader.read<uint32_t>();
  default:
    throw notATensor();
  }
}

/// Calls `visit` with each occurrence of a field: the bytes of its value or values.
template <typename Visit> void forEachField(std::string_view message, uint64_t field, Visit visit) {
  for (ByteReader reader(message); !reader.rest.empty();) {
    uint64_t key = readVarint(reader);
    std::string_view value = reader.rest;
    if (key % 8 == LengthDelimited) {
      value = reader.take(readVarint(reader));
    } else {
      readNumber(reader, key % 8);
      value.remove_suffix(reader.rest.size());
    }
    if (key / 8 == field)
      visit(value);
  }
}

/// Calls `visit` with each number of a field, whether or not they are packed.
template <typename Visit>
void forEachNumber(std::string_view message, uint64_t field, Visit visit) {
  WireType wireType = field == FloatData ? Fixed32 : field == DoubleData ? Fixed64 : Varint;
  forEachField(message, field, [&](std::string_view values) {
    for (ByteReader reader(values); !reader.rest.empty();)
      visit(readNumber(reader, wireType));
  });
}

/// Where a type's elements are when they are not raw, and how many bits each number there holds.
std::pair<FieldNumber, unsigned> typedField(corbel_type type) {
  unsigned bits = runtime::typeInfo(type).bits;
  switch (type) {
  case CORBEL_FLOAT32:
  case CORBEL_COMPLEX64:
    return {FloatData, 32};
  case CORBEL_FLOAT64:
  case CORBEL_COMPLEX128:
    return {DoubleData, 64};
  case CORBEL_INT64:
    return {Int64Data, bits};
  case CORBEL_UINT32:
  case CORBEL_UINT64:
    return {UInt64Data, bits};
  default: // Elements that divide a byte come packed, a byte to a number.
    return {Int32Data, 8 % bits == 0 ? 8 : bits};
  }
}

/// Sets `bits` bits, which are still zero, at a position counted in bits.
void deposit(std::span<std::byte> bytes, uint64_t position, uint64_t value, unsigned bits) {
  if (bits % 8 == 0) {
    std::memcpy(&bytes[position / 8], &value, bits / 8);
    return;
  }
  for (unsigned bit = 0; bit < bits; ++bit, ++position)
    bytes[position / 8] |= std::byte((value >> bit & 1) << position % 8);
}

corbel_type readType(std::string_view message) {
  uint64_t type = 0;
  forEachNumber(message, DataType, [&](uint64_t value) { type = value; });
  if (type == CORBEL_STRING)
    throw badFile("it holds strings, which are not supported");
  if (type > INT32_MAX || runtime::typeInfo(static_cast<corbel_type>(type)).bits == 0)
    throw notATensor();
  return static_cast<corbel_type>(type);
}

void appendVarint(std::string &output, uint64_t value) {
  for (; value >= 0x80; value >>= 7)
    output += static_cast<char>(value | 0x80);
  output += static_cast<char>(value);
}

} // namespace

Tensor parseTensorProto(std::string_view message) {
  corbel_type type = readType(message);
  std::vector<int64_t> dims;
  forEachNumber(message, Dims, [&](uint64_t dim) { dims.push_back(static_cast<int64_t>(dim)); });
  forEachNumber(message, DataLocation, [](uint64_t location) {
    if (location != 0)
      throw badFile("its data is in an external file; save the tensor with its data inside");
  });

  std::string_view raw;
  forEachField(message, RawData, [&](std::string_view bytes) { raw = bytes; });
  auto [field, bits] = typedField(type);
  uint64_t count = 0;
  forEachNumber(message, field, [&](uint64_t) { ++count; });

  size_t size = Tensor::sizeOf(type, dims);
  size_t found = raw.empty() ? (count * bits + 7) / 8 : raw.size();
  if (found != size)
    throw badFile(runtime::formatTensorType(type, dims), " takes ", size, " bytes, and it has ",
                  found);

  Tensor tensor(type, dims);
  std::ranges::copy(std::as_bytes(std::span(raw)), tensor.bytes().begin());
  uint64_t index = 0;
  if (raw.empty())
    forEachNumber(message, field,
                  [&](uint64_t value) { deposit(tensor.bytes(), index++ * bits, value, bits); });
  return tensor;
}

std::string tensorProtoHeader(std::string_view name, const corbel_tensor &tensor) {
  std::string header;
  auto append = [&](FieldNumber field, WireType wireType, uint64_t valueOrLength) {
    appendVarint(header, field * 8 + wireType);
    appendVarint(header, valueOrLength);
  };
  for (int64_t dim : std::span(tensor.dims, tensor.rank))
    append(Dims, Varint, dim);
  append(DataType, Varint, tensor.type);
  append(Name, LengthDelimited, name.size());
  header += name;
  append(RawData, LengthDelimited, tensor.bytes);
  return header;
}

} // namespace corbel::cli
