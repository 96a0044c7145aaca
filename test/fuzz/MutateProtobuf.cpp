// Changes one field of a protobuf message and mends the lengths around it. Changing bytes alone
// would break those, and test little but protobuf's own parser.

#include "test/fuzz/Fuzz.h"

#include <algorithm>
#include <optional>
#include <random>
#include <vector>

namespace corbel::fuzz {
namespace {

/// The wire types.
enum : uint64_t { Varint = 0, Fixed64 = 1, Delimited = 2, Fixed32 = 5 };

struct Field {
  uint64_t tag, number = 0;
  std::string bytes;

  uint64_t type() const { return tag % 8; }
};

std::optional<uint64_t> takeVarint(std::string_view &text) {
  uint64_t value = 0;
  for (unsigned shift = 0; shift < 64 && !text.empty(); shift += 7) {
    auto byte = static_cast<uint8_t>(text.front());
    text.remove_prefix(1);
    value |= uint64_t{byte & 127U} << shift;
    if (byte < 128)
      return value;
  }
  return std::nullopt;
}

void appendVarint(std::string &text, uint64_t value) {
  for (; value >= 128; value >>= 7)
    text += static_cast<char>(value | 128);
  text += static_cast<char>(value);
}

/// Empty unless the text could be a message.
std::vector<Field> parse(std::string_view text) {
  std::vector<Field> fields;
  while (!text.empty()) {
    Field &field = fields.emplace_back(takeVarint(text).value_or(0));
    std::optional<uint64_t> number;
    if (field.type() == Varint || field.type() == Delimited)
      number = takeVarint(text);
    else if (field.type() == Fixed32 || field.type() == Fixed64)
      number = field.type() == Fixed32 ? 4 : 8;
    if (field.tag < 8 || !number || (field.type() != Varint && *number > text.size()))
      return {};
    field.number = *number;
    field.bytes = text.substr(0, field.type() == Varint ? 0 : *number);
    text.remove_prefix(field.bytes.size());
  }
  return fields;
}

std::string print(const std::vector<Field> &fields) {
  std::string text;
  for (const Field &field : fields) {
    appendVarint(text, field.tag);
    if (field.type() == Varint || field.type() == Delimited)
      appendVarint(text, field.type() == Varint ? field.number : field.bytes.size());
    text += field.bytes;
  }
  return text;
}

class Mutator {
public:
  explicit Mutator(unsigned seed) : random(seed) {}

  void mutate(std::string &text) {
    std::vector<Field> fields = parse(text);
    if (fields.empty() || oneIn(30))
      return mutateBytes(text, /*growth=*/8);
    // A message is likelier than a number, but a weight no likelier than a small message.
    std::vector<size_t> chances(fields.size());
    std::ranges::transform(fields, chances.begin(), [](const Field &field) {
      return std::clamp<size_t>(field.bytes.size(), 4, 100);
    });
    auto field =
        fields.begin() + std::discrete_distribution(chances.begin(), chances.end())(random);
    if (oneIn(30))
      fields.erase(field);
    else if (oneIn(30))
      fields.insert(field, Field(*field));
    else if (field->type() == Varint)
      field->number = anotherNumber(field->number);
    else if (field->type() == Delimited)
      mutate(field->bytes);
    else
      mutateBytes(field->bytes, /*growth=*/0);
    text = print(fields);
  }

private:
  bool oneIn(unsigned count) { return random() % count == 0; }

  uint64_t anotherNumber(uint64_t old) {
    if (oneIn(2))
      return oneIn(2) ? old + random() % 5 - 2 : random() % 32;
    uint64_t edge = (uint64_t{1} << random() % 64) - random() % 2;
    return oneIn(3) ? -edge : edge;
  }

  static void mutateBytes(std::string &text, size_t growth) {
    size_t size = text.size();
    text.resize(size + growth);
    size = LLVMFuzzerMutate(reinterpret_cast<uint8_t *>(text.data()), size, text.size());
    if (growth != 0)
      text.resize(size);
  }

  std::mt19937 random;
};

} // namespace
} // namespace corbel::fuzz

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t maxSize, unsigned seed) {
  std::string text(corbel::fuzz::asText(data, size));
  corbel::fuzz::Mutator(seed).mutate(text);
  return text.copy(reinterpret_cast<char *>(data), maxSize);
}
