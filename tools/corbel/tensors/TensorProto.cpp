// ONNX's TensorProto, read and written straight in protobuf's wire format.

#include "runtime/support/ElementType.h"
#include "tools/corbel/tensors/WireFormat.h"

#include <algorithm>

namespace corbel::cli {
namespace {

using namespace wire;

/// The field numbers of onnx.proto.
enum FieldNumber : uint8_t {
  Dims = 1,
  DataType = 2,
  FloatData = 4,
  Int32Data = 5,
  StringData = 6,
  Int64Data = 7,
  Name = 8,
  RawData = 9,
  DoubleData = 10,
  UInt64Data = 11,
  DataLocation = 14,
};

/// Calls `visit` with each number of a field, whether or not they are packed.
template <typename Visit>
void forEachNumber(std::string_view message, uint64_t field, Visit visit) {
  Type wireType = field == FloatData ? Fixed32 : field == DoubleData ? Fixed64 : Varint;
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

corbel_type readType(std::string_view message) {
  uint64_t type = 0;
  forEachNumber(message, DataType, [&](uint64_t value) { type = value; });
  if (type > INT32_MAX || runtime::typeInfo(static_cast<corbel_type>(type)).bits == 0)
    throw malformed();
  return static_cast<corbel_type>(type);
}

Tensor readStrings(std::string_view message, const std::vector<int64_t> &dims) {
  std::vector<std::string> strings;
  forEachField(message, StringData, [&](std::string_view bytes) { strings.emplace_back(bytes); });
  if (Tensor::sizeOf(CORBEL_STRING, dims) != strings.size() * sizeof(corbel_string))
    throw badFile("it is ", runtime::formatTensorType(CORBEL_STRING, dims), ", and has ",
                  strings.size(), " strings");
  return {dims, strings};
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

  if (type == CORBEL_STRING)
    return readStrings(message, dims);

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
    forEachNumber(message, field, [&](uint64_t value) { tensor.deposit(index++, bits, value); });
  return tensor;
}

Message tensorProto(std::string_view name, const corbel_tensor &tensor) {
  Message message;
  for (int64_t dim : std::span(tensor.dims, tensor.rank))
    message.addNumber(Dims, dim);
  message.addNumber(DataType, tensor.type);
  message.addBytes(Name, name);
  if (tensor.type != CORBEL_STRING)
    message.addBytes(RawData, {static_cast<const char *>(tensor.data), tensor.bytes});
  else
    for (corbel_string string : std::span(static_cast<const corbel_string *>(tensor.data),
                                          tensor.bytes / sizeof(corbel_string)))
      message.addBytes(StringData, {string.data, string.length});
  return message;
}

} // namespace corbel::cli
