// Builds messages, and makes users' text safe to show in them.

#include "runtime/support/Text.h"

#include <array>
#include <bit>
#include <cstdio>

namespace corbel::runtime {

/// The length of the UTF-8 character that starts `text`, or 0 if it is malformed or a control.
static size_t printableLength(std::string_view text) {
  auto lead = static_cast<unsigned char>(text.front());
  auto length = static_cast<size_t>(std::countl_one(lead));
  if (length == 0)
    return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  if (length == 1 || length > 4 || length > text.size())
    return 0;

  uint32_t code = lead & (0x7fU >> length);
  for (char c : text.substr(1, length - 1)) {
    if ((c & 0xc0) != 0x80)
      return 0;
    code = code << 6 | (c & 0x3f);
  }
  // Below these are the C1 controls and the overlong encodings.
  constexpr std::array<uint32_t, 5> smallest = {0, 0, 0xa0, 0x800, 0x10000};
  bool surrogate = code >= 0xd800 && code <= 0xdfff;
  bool reordersLine = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return code >= smallest[length] && code <= 0x10ffff && !surrogate && !reordersLine ? length : 0;
}

std::string printable(std::string_view text) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string result;
  while (!text.empty()) {
    if (size_t length = printableLength(text)) {
      result += text.substr(0, length);
      text.remove_prefix(length);
    } else {
      auto byte = static_cast<unsigned char>(text.front());
      result += {'\\', 'x', digits[byte >> 4], digits[byte & 15]};
      text.remove_prefix(1);
    }
  }
  return result;
}

std::string quote(std::string_view text) { return concat("\"", printable(text), "\""); }

std::string formatBytes(uint64_t bytes) {
  if (bytes < 1024)
    return concat(bytes, " B");
  constexpr std::string_view prefixes = "KMGTPE";
  size_t power = (63 - std::countl_zero(bytes)) / 10;
  double scaled = static_cast<double>(bytes) / static_cast<double>(uint64_t{1} << (10 * power));
  std::array<char, 16> text{};
  std::snprintf(text.data(), text.size(), "%.1f %ciB", scaled, prefixes[power - 1]);
  return text.data();
}

} // namespace corbel::runtime
