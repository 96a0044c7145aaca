// A walk over protobuf's wire format that knows only which messages can hold tensors.

#include "compiler/import/WireFormat.h"

#include "compiler/import/Error.h"
#include "compiler/import/Limits.h"

#include "llvm/Support/LEB128.h"

using namespace llvm;

namespace corbel::importer {
namespace {

enum class Message : uint8_t { Model, Function, Graph, Node, Attribute, SparseTensor, Tensor };

/// The fields of onnx.proto that lead to a tensor.
constexpr struct {
  Message parent;
  uint64_t number;
  Message child;
} nestedFields[] = {{Message::Model, 7, Message::Graph},
                    {Message::Model, 25, Message::Function},
                    {Message::Function, 7, Message::Node},
                    {Message::Function, 11, Message::Attribute},
                    {Message::Graph, 1, Message::Node},
                    {Message::Graph, 5, Message::Tensor},
                    {Message::Graph, 15, Message::SparseTensor},
                    {Message::Node, 5, Message::Attribute},
                    {Message::Attribute, 5, Message::Tensor},
                    {Message::Attribute, 6, Message::Graph},
                    {Message::Attribute, 10, Message::Tensor},
                    {Message::Attribute, 11, Message::Graph},
                    {Message::Attribute, 22, Message::SparseTensor},
                    {Message::SparseTensor, 1, Message::Tensor},
                    {Message::SparseTensor, 2, Message::Tensor}};

constexpr uint64_t floatDataField = 4, rawDataField = 9, doubleDataField = 10;

enum WireType : uint8_t { Varint = 0, Fixed64 = 1, Delimited = 2, Fixed32 = 5 };

/// A length is padded to protobuf's longest, so that it can be filled in after its message.
constexpr unsigned lengthBytes = 5;

constexpr const char *truncated = "the file is truncated or damaged: a field runs past the end";

struct Field {
  uint64_t number;
  bool isDelimited;
  StringRef whole, payload;
};

uint64_t takeVarint(StringRef &bytes) {
  // Protobuf's limit. LLVM would shift further zeros past 64 bits.
  constexpr size_t maxBytes = 10;
  StringRef head = bytes.take_front(maxBytes);
  unsigned length = 0;
  const char *error = nullptr;
  uint64_t value = decodeULEB128(head.bytes_begin(), &length, head.bytes_end(), &error);
  check(!error, truncated);
  bytes = bytes.drop_front(length);
  return value;
}

Field takeField(StringRef &bytes) {
  const char *start = bytes.data();
  uint64_t tag = takeVarint(bytes), type = tag & 7, size = 0;
  check(tag >> 3 != 0 && is_contained({Varint, Fixed64, Delimited, Fixed32}, type),
        "the file is damaged, or is not an ONNX model");
  if (type == Varint)
    takeVarint(bytes);
  else
    size = type == Delimited ? takeVarint(bytes) : type == Fixed64 ? 8 : 4;
  check(size <= bytes.size(), truncated);
  StringRef payload = bytes.take_front(size);
  bytes = bytes.drop_front(size);
  return {tag >> 3, type == Delimited, StringRef(start, bytes.data() - start), payload};
}

/// A packed field may come in several pieces, which only protobuf can join.
bool hasOnePiece(StringRef message, uint64_t number) {
  int pieces = 0;
  while (!message.empty() && pieces < 2)
    pieces += takeField(message).number == number;
  return pieces == 1;
}

struct Copier {
  std::string result;

  void writeDelimited(uint64_t number, function_ref<void()> writePayload) {
    raw_string_ostream stream(result);
    encodeULEB128(number << 3 | Delimited, stream);
    result.append(lengthBytes, '\0');
    size_t start = result.size();
    writePayload();
    check(result.size() < INT32_MAX, "the model takes more than 2 GB without its raw weights");
    encodeULEB128(result.size() - start, reinterpret_cast<uint8_t *>(&result[start - lengthBytes]),
                  lengthBytes);
  }

  void copyTensor(StringRef bytes) {
    bool hasFloats = hasOnePiece(bytes, floatDataField);
    bool hasDoubles = hasOnePiece(bytes, doubleDataField);
    while (!bytes.empty()) {
      Field field = takeField(bytes);
      bool isRaw = field.number == rawDataField || (field.number == floatDataField && hasFloats) ||
                   (field.number == doubleDataField && hasDoubles);
      if (!isRaw || !field.isDelimited) {
        result += field.whole;
      } else if (!field.payload.empty()) {
        writeDelimited(rawDataField, [&] {
          result.append(reinterpret_cast<const char *>(&field.payload), sizeof field.payload);
        });
      }
    }
  }

  void copy(Message message, StringRef bytes, int depth) {
    if (message == Message::Tensor)
      return copyTensor(bytes);
    depth += message == Message::Graph;
    check(depth <= maxNesting, "subgraphs are nested more than {0} deep", maxNesting);
    while (!bytes.empty()) {
      Field field = takeField(bytes);
      const auto *nested = find_if(nestedFields, [&](const auto &entry) {
        return entry.parent == message && entry.number == field.number;
      });
      if (field.isDelimited && nested != std::end(nestedFields))
        writeDelimited(field.number, [&] { copy(nested->child, field.payload, depth); });
      else
        result += field.whole;
    }
  }
};

std::string withoutWeights(Message message, StringRef file) {
  Copier copier;
  copier.copy(message, file, 0);
  return std::move(copier.result);
}

} // namespace

std::string modelWithoutWeights(StringRef file) { return withoutWeights(Message::Model, file); }

std::string functionWithoutWeights(StringRef file) {
  return withoutWeights(Message::Function, file);
}

ArrayRef<char> findWeights(StringRef rawData) {
  StringRef weights;
  assert(rawData.size() == sizeof weights && "a tensor that `nestedFields` does not reach");
  std::memcpy(&weights, rawData.data(), sizeof weights);
  return {weights.data(), weights.size()};
}

} // namespace corbel::importer
