// Builds messages, and makes users' text safe to show in them.

#include "runtime/support/Text.h"

#include "runtime/support/UTF8.h"

#include <array>
#include <bit>
#include <cstdio>

namespace corbel::runtime {

/// Not a control, and not one of the characters that break or reorder a line.
static bool isPrintable(char32_t code) {
  return code >= 0x20 && (code < 0x7f || code >= 0xa0) && (code < 0x2028 || code > 0x202e) &&
         (code < 0x2066 || code > 0x2069);
}

std::string printable(std::string_view text) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string result;
  while (!text.empty()) {
    std::string_view character = text;
    bool isShown = isPrintable(takeCharacter(text).value_or(0));
    character.remove_suffix(text.size());
    if (isShown)
      result += character;
    else
      for (unsigned char byte : character)
        result += {'\\', 'x', digits[byte >> 4], digits[byte & 15]};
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
