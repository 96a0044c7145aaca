// NumPy's .npy format, versions 1 to 3: a Python dictionary as a header, then the elements.

#include "runtime/support/Alignment.h"
#include "runtime/support/ElementType.h"
#include "runtime/support/UTF8.h"
#include "tools/corbel/tensors/Formats.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace corbel::cli {
namespace {

struct NumPyType {
  std::string_view code;
  corbel_type type;
};

constexpr auto numPyTypes = std::to_array<NumPyType>({
    {"b1", CORBEL_BOOL},
    {"i1", CORBEL_INT8},
    {"i2", CORBEL_INT16},
    {"i4", CORBEL_INT32},
    {"i8", CORBEL_INT64},
    {"u1", CORBEL_UINT8},
    {"u2", CORBEL_UINT16},
    {"u4", CORBEL_UINT32},
    {"u8", CORBEL_UINT64},
    {"f2", CORBEL_FLOAT16},
    {"f4", CORBEL_FLOAT32},
    {"f8", CORBEL_FLOAT64},
    {"c8", CORBEL_COMPLEX64},
    {"c16", CORBEL_COMPLEX128},
});

struct Header {
  corbel_type type = 0;
  /// An element is this many scalars: two for a complex number, any number for a string.
  int64_t scalarCount = 1, scalarBytes = 0;
  bool isOpaque = false;
  bool isBigEndian = false;
  bool isFortranOrder = false;
  std::optional<std::vector<int64_t>> dims;
};

/// Parses text such as {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class HeaderParser {
public:
  explicit HeaderParser(std::string_view text) : text(text) {}

  Header parse() {
    require(accept("{"));
    parseList("}", [&] { parseEntry(); });
    require(header.type != 0 && header.dims);
    return header;
  }

private:
  static void require(bool condition) {
    if (!condition)
      throw badFile("its .npy header is malformed");
  }

  void skipSpace() { text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size())); }

  bool accept(std::string_view token) {
    skipSpace();
    if (!text.starts_with(token))
      return false;
    text.remove_prefix(token.size());
    return true;
  }

  template <typename ParseItem> void parseList(std::string_view close, ParseItem parseItem) {
    while (!accept(close)) {
      parseItem();
      if (!accept(","))
        return require(accept(close));
    }
  }

  std::string_view parseString() {
    bool isSingleQuoted = accept("'");
    require(isSingleQuoted || accept("\""));
    size_t end = text.find(isSingleQuoted ? '\'' : '"');
    require(end != std::string_view::npos);
    std::string_view content = text.substr(0, end);
    text.remove_prefix(end + 1);
    return content;
  }

  int64_t parseInteger() {
    skipSpace();
    int64_t value = 0;
    auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    require(error == std::errc());
    text.remove_prefix(end - text.data());
    accept("L"); // Python 2 wrote this after a long integer.
    return value;
  }

  void parseType() {
    if (accept("["))
      throw badFile("it holds a structured array, not a tensor");
    std::string_view descriptor = parseString();
    header.isBigEndian = descriptor.starts_with('>');
    std::string_view code = descriptor.substr(descriptor.find_first_of("<>|=") == 0 ? 1 : 0);
    if (code.starts_with('U') || code.starts_with('S')) {
      header.type = CORBEL_STRING;
      header.scalarBytes = code.starts_with('U') ? sizeof(char32_t) : 1;
      header.scalarCount = HeaderParser(code.substr(1)).parseInteger();
      return;
    }
    // How NumPy saves ml_dtypes' types.
    header.isOpaque = code == "V1" || code == "f1" || code == "V2";
    if (header.isOpaque)
      code = code == "V2" ? "u2" : "u1";
    const auto *found = std::ranges::find(numPyTypes, code, &NumPyType::code);
    if (found == numPyTypes.end())
      throw badFile("its dtype ", runtime::quote(descriptor),
                    " is not supported; save an array of ",
                    "numbers, of str or of bytes, or an ONNX .pb file");
    header.type = found->type;
    header.scalarBytes = runtime::typeInfo(header.type).alignment;
    header.scalarCount = runtime::typeInfo(header.type).bits / 8 / header.scalarBytes;
  }

  void parseEntry() {
    std::string_view key = parseString();
    require(accept(":"));
    if (key == "descr") {
      parseType();
    } else if (key == "fortran_order") {
      header.isFortranOrder = accept("True");
      require(header.isFortranOrder || accept("False"));
    } else {
      require(key == "shape" && accept("("));
      header.dims.emplace();
      parseList(")", [&] { header.dims->push_back(parseInteger()); });
    }
  }

  std::string_view text;
  Header header;
};

/// Copies elements whose first index varies fastest into row-major order.
void copyFromFortranOrder(std::string_view source, std::vector<int64_t> dims, size_t elementSize,
                          std::span<std::byte> destination) {
  std::erase(dims, 1);
  std::vector<size_t> strides(dims.size(), elementSize);
  for (size_t axis = 1; axis < dims.size(); ++axis)
    strides[axis] = strides[axis - 1] * dims[axis - 1];

  std::vector<int64_t> index(dims.size());
  size_t from = 0;
  for (size_t to = 0; to < destination.size(); to += elementSize) {
    std::memcpy(&destination[to], &source[from], elementSize);
    for (size_t axis = dims.size(); axis-- > 0;) {
      from += strides[axis];
      if (++index[axis] < dims[axis])
        break;
      from -= strides[axis] * dims[axis];
      index[axis] = 0;
    }
  }
}

/// Each string is padded with zeros to the same width: of bytes, or of code points.
Tensor decodeStrings(const Header &header, std::span<const std::byte> elements) {
  std::vector<std::string> strings(Tensor::sizeOf(CORBEL_STRING, *header.dims) /
                                   sizeof(corbel_string));
  ByteReader reader({reinterpret_cast<const char *>(elements.data()), elements.size()});
  for (std::string &string : strings) {
    if (header.scalarBytes == 1)
      string = reader.take(header.scalarCount);
    for (int64_t index = 0; header.scalarBytes != 1 && index < header.scalarCount; ++index) {
      auto code = reader.read<char32_t>();
      if (!runtime::isCharacter(code))
        throw badFile("a string holds ", uint32_t{code}, ", which is not a Unicode character");
      runtime::appendCharacter(string, code);
    }
    string.resize(string.find_last_not_of('\0') + 1);
    string.shrink_to_fit();
  }
  return {*header.dims, strings};
}

} // namespace

Tensor parseNpy(std::string_view content) {
  if (!content.starts_with(npyMagic))
    throw badFile("it is not in NumPy's format; write it with numpy.save");
  ByteReader reader(content, npyMagic.size());
  unsigned version = reader.read<uint8_t>();
  if (version < 1 || version > 3)
    throw badFile("version ", version, " of the .npy format is not supported");
  reader.take(1); // The minor version.
  size_t headerSize = version == 1 ? reader.read<uint16_t>() : reader.read<uint32_t>();
  Header header = HeaderParser(reader.take(headerSize)).parse();

  bool isText = header.type == CORBEL_STRING;
  if (isText && header.scalarCount == 0)
    throw badFile("its strings have a width of 0, which NumPy does not write");
  corbel_type storedType = isText ? CORBEL_UINT8 : header.type;
  std::vector<int64_t> storedDims = *header.dims;
  if (isText)
    storedDims.insert(storedDims.end(), {header.scalarCount, header.scalarBytes});
  size_t size = Tensor::sizeOf(storedType, storedDims);
  if (reader.rest.size() < size)
    throw badFile("the file is truncated: ", runtime::formatTensorType(header.type, *header.dims),
                  " takes ", size, " bytes, and it has ", reader.rest.size());

  Tensor tensor(storedType, storedDims);
  tensor.isOpaque = header.isOpaque;
  std::span<std::byte> bytes = tensor.bytes();
  if (header.isFortranOrder && size != 0)
    copyFromFortranOrder(reader.rest, *header.dims, header.scalarCount * header.scalarBytes, bytes);
  else
    std::ranges::copy(std::as_bytes(std::span(reader.take(size))), bytes.begin());

  if (header.isBigEndian)
    for (size_t offset = 0; offset < size; offset += header.scalarBytes)
      std::ranges::reverse(bytes.subspan(offset, header.scalarBytes));
  if (isText)
    return decodeStrings(header, bytes);
  // NumPy takes any byte but zero as true. Kernels take only 1.
  if (header.type == CORBEL_BOOL)
    for (std::byte &byte : bytes)
      byte = std::byte(byte != std::byte());
  return tensor;
}

std::optional<std::string> npyHeader(const corbel_tensor &tensor) {
  constexpr size_t maxRank = 32; // NumPy 1's. It also keeps the header within version 1.
  const auto *found = std::ranges::find(numPyTypes, tensor.type, &NumPyType::type);
  if (found == numPyTypes.end() || tensor.rank > maxRank)
    return std::nullopt;
  std::string text = runtime::concat(
      "{'descr': '", runtime::typeInfo(tensor.type).bits == 8 ? "|" : "<", found->code,
      "', 'fortran_order': False, 'shape': (", runtime::join(std::span(tensor.dims, tensor.rank)),
      tensor.rank == 1 ? "," : "", "), }");

  constexpr size_t prefixSize = npyMagic.size() + 4;
  constexpr size_t dataAlignment = 64;
  size_t size = runtime::alignUp(prefixSize + text.size() + 1, dataAlignment) - prefixSize;
  text.resize(size - 1, ' ');
  std::string versionAndSize = {1, 0, static_cast<char>(size), static_cast<char>(size >> 8)};
  return runtime::concat(npyMagic, versionAndSize, text, "\n");
}

} // namespace corbel::cli
