// Builds an SVG picture. Whatever text it is given stays text.

#pragma once

#include <string>
#include <vector>

namespace corbel::cli {

class Svg {
public:
  struct Point {
    double x, y;
  };

  /// `style` names classes of the style sheet. Text must be printable already. A tip shows while
  /// the pointer rests on its shape.
  void text(Point at, std::string_view style, std::string_view text, std::string_view tip = {});
  void rectangle(Point corner, Point size, std::string_view style, std::string_view tip = {});
  void circle(Point centre, double radius, std::string_view style);
  /// A line that leaves and arrives vertically.
  void curve(Point from, Point to, std::string_view style);

  /// Atomically writes what has been drawn, later shapes over earlier ones.
  void write(const std::string &path, Point size, std::string_view styleSheet) const;

private:
  using Numbers = std::initializer_list<std::pair<const char *, double>>;
  void add(const char *element, Numbers attributes, std::string_view style, std::string_view tip,
           std::string_view text = {});

  std::string body;
};

/// The columns that text takes in a monospaced font.
size_t columnsOf(std::string_view text);

/// The text, or if that takes more columns its start and its end.
std::string shorten(const std::string &text, size_t columns);

} // namespace corbel::cli
