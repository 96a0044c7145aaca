// Builds an SVG picture. Whatever text it is given stays text.

#include "tools/corbel/Svg.h"

#include "runtime/platform/AtomicFile.h"
#include "tools/corbel/Output.h"

#include <algorithm>

namespace corbel::cli {

using runtime::concat;

static std::string number(double value) {
  std::string text = formatFixed(value, 1);
  return text.ends_with(".0") ? text.substr(0, text.size() - 2) : text;
}

static std::string escape(std::string_view text) {
  // XML has no way to write the last two, though they are good UTF-8.
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 5> spellings = {
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\uFFFE", "\uFFFD"}, {"\uFFFF", "\uFFFD"}}};
  std::string escaped;
  while (!text.empty()) {
    const auto *special =
        std::ranges::find_if(spellings, [&](auto each) { return text.starts_with(each.first); });
    bool isPlain = special == spellings.end();
    escaped += isPlain ? text.substr(0, 1) : special->second;
    text.remove_prefix(isPlain ? 1 : special->first.size());
  }
  return escaped;
}

void Svg::add(const char *element, Numbers attributes, std::string_view style, std::string_view tip,
              std::string_view text) {
  body += concat("<", element, " class=\"", style, "\"");
  for (auto [name, value] : attributes)
    body += concat(" ", name, "=\"", number(value), "\"");
  body += concat(">", escape(text), tip.empty() ? "" : concat("<title>", escape(tip), "</title>"),
                 "</", element, ">\n");
}

void Svg::text(Point at, std::string_view style, std::string_view text, std::string_view tip) {
  if (!text.empty())
    add("text", {{"x", at.x}, {"y", at.y}}, style, tip, text);
}

void Svg::rectangle(Point corner, Point size, std::string_view style, std::string_view tip) {
  add("rect", {{"x", corner.x}, {"y", corner.y}, {"width", size.x}, {"height", size.y}}, style,
      tip);
}

void Svg::circle(Point centre, double radius, std::string_view style) {
  add("circle", {{"cx", centre.x}, {"cy", centre.y}, {"r", radius}}, style, {});
}

void Svg::curve(Point from, Point to, std::string_view style) {
  auto point = [](double x, double y) { return concat(number(x), " ", number(y), " "); };
  double middle = (from.y + to.y) / 2;
  std::string bend = from.x == to.x ? "L" : "C" + point(from.x, middle) + point(to.x, middle);
  body += concat("<path class=\"", style, "\" d=\"M", point(from.x, from.y), bend,
                 point(to.x, to.y), "\"/>\n");
}

void Svg::write(const std::string &path, Point size, std::string_view styleSheet) const {
  std::string width = number(size.x), height = number(size.y);
  std::string document =
      concat(R"(<svg xmlns="http://www.w3.org/2000/svg" width=")", width, R"(" height=")", height,
             R"(" viewBox="0 0 )", width, " ", height, "\">\n<style>", styleSheet, "</style>\n",
             R"(<rect width="100%" height="100%" fill="white"/>)", "\n", body, "</svg>\n");
  platform::AtomicFile file(path);
  file.append(std::as_bytes(std::span(document)));
  file.commit();
}

/// Counted at a character's first byte. From U+3000 on, most characters are wide.
static size_t columnsOf(unsigned char byte) { return byte >= 0xe3 ? 2 : (byte & 0xc0) != 0x80; }

size_t columnsOf(std::string_view text) {
  size_t columns = 0;
  for (unsigned char byte : text)
    columns += columnsOf(byte);
  return columns;
}

std::string shorten(const std::string &text, size_t columns) {
  size_t all = columnsOf(text), half = (columns - 1) / 2;
  if (all <= columns)
    return text;
  std::string start, end;
  size_t before = 0, after = 0; // The columns of the text up to this character, and through it.
  for (char byte : text) {
    if (size_t own = columnsOf(byte); own != 0)
      before = std::exchange(after, after + own);
    if (after <= half)
      start += byte;
    else if (before >= all - half)
      end += byte;
  }
  return start + "…" + end;
}

} // namespace corbel::cli
