// Builds messages, and makes users' text safe to show in them.

#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace corbel::runtime {

/// Strings and integers, one after another.
template <typename... Parts> std::string concat(const Parts &...parts) {
  std::string text;
  auto append = [&]<typename Part>(const Part &part) {
    if constexpr (std::integral<Part>)
      text += std::to_string(part);
    else
      text += part;
  };
  (append(parts), ...);
  return text;
}

/// The items, each passed through `format`, with commas between them.
template <typename Range, typename Format = std::identity>
std::string join(const Range &items, Format format = {}) {
  std::string text;
  const char *separator = "";
  for (const auto &item : items) {
    text += concat(separator, format(item));
    separator = ", ";
  }
  return text;
}

/// The text with control characters, and bytes that are not UTF-8, written as \xNN.
std::string printable(std::string_view text);

/// The printable text in double quotes.
std::string quote(std::string_view text);

/// A size for people: "512 B", "1.5 MiB".
std::string formatBytes(uint64_t bytes);

} // namespace corbel::runtime
