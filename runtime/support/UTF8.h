// Between UTF-8 and code points.

#pragma once

#include <array>
#include <bit>
#include <optional>
#include <string>
#include <string_view>

namespace corbel::runtime {

inline constexpr char32_t maxCodePoint = 0x10ffff;

constexpr bool isCharacter(char32_t code) {
  return code <= maxCodePoint && (code < 0xd800 || code > 0xdfff);
}

/// Takes the first character off a text that is not empty. If that is malformed, takes one byte and
/// gives none.
inline std::optional<char32_t> takeCharacter(std::string_view &text) {
  auto lead = static_cast<unsigned char>(text.front());
  text.remove_prefix(1);
  if (lead < 0x80)
    return lead;
  auto following = static_cast<size_t>(std::countl_one(lead)) - 1;
  if (following == 0 || following > 3 || following > text.size())
    return std::nullopt;

  char32_t code = lead & (0x3fU >> following);
  for (char c : text.substr(0, following)) {
    if ((c & 0xc0) != 0x80)
      return std::nullopt;
    code = code << 6 | (c & 0x3f);
  }
  // Below these, the encoding is longer than it need be.
  constexpr std::array<char32_t, 4> smallest = {0, 0x80, 0x800, 0x10000};
  if (code < smallest[following] || !isCharacter(code))
    return std::nullopt;
  text.remove_prefix(following);
  return code;
}

inline void appendCharacter(std::string &text, char32_t code) {
  constexpr std::array<char32_t, 4> leads = {0, 0xc0, 0xe0, 0xf0};
  int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  text += static_cast<char>(leads[following] | code >> 6 * following);
  while (following-- > 0)
    text += static_cast<char>(0x80 | (code >> 6 * following & 0x3f));
}

} // namespace corbel::runtime
