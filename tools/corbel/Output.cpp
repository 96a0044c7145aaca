// What the subcommands share in presenting results.

#include "tools/corbel/Output.h"

#include "runtime/support/ElementType.h"

#include "runtime/support/Error.h"

#include <filesystem>
#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>
#include <sstream>

namespace corbel::cli {

using runtime::concat;
using runtime::printable;

void printJson(const Json &value) {
  std::cout << value.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) << "\n";
}

/// In UTF-8 characters.
static size_t widthOf(const std::string &text) {
  return std::ranges::count_if(text, [](char c) { return (c & 0xc0) != 0x80; });
}

void Table::print(std::string_view indent) const {
  // A longer cell pushes its own row out of line, and not all the others.
  constexpr size_t maxWidth = 48;
  std::vector<size_t> widths(alignments.size());
  for (const auto &row : rows)
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], std::min(widthOf(row[column]), maxWidth));

  for (const auto &row : rows) {
    std::string line(indent);
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string &cell = row[column];
      std::string padding(widths[column] - std::min(widths[column], widthOf(cell)), ' ');
      line += (alignments[column] == '>' ? padding + cell : cell + padding) + "  ";
    }
    std::cout << line.erase(line.find_last_not_of(' ') + 1) << "\n";
  }
}

std::string formatFixed(double value, int decimals) {
  std::ostringstream text;
  text << std::fixed << std::setprecision(decimals) << value;
  return text.str();
}

std::string formatCount(size_t count, const char *singular, const char *plural) {
  return concat(count, " ", count == 1 ? singular : plural);
}

std::string formatValue(const runtime::Port &port, const ValueView &tensors) {
  if (!tensors)
    return "no value";
  if (port.isSequence())
    return runtime::concat("sequence of ", tensors->size(), " ", corbel_type_name(port.type()),
                           tensors->size() == 1 ? " tensor" : " tensors");
  return runtime::formatTensorType(port.type(), {tensors->front().dims, tensors->front().rank});
}

std::string formatNodes(std::span<const std::string> nodes) {
  constexpr size_t shown = 3; // About a line of the names that exporters give.
  if (nodes.size() <= shown)
    return runtime::join(nodes, printable);
  return concat(runtime::join(std::span(nodes).first(shown), printable), " and ",
                nodes.size() - shown, " more");
}

std::string formatDevice(const runtime::Model &model, unsigned threads) {
  if (model.device->kind() == runtime::DeviceKind::Simulated)
    return concat(model.deviceInfo.name, " (", printable(model.variant->target),
                  " variant, simulated)");
  bool usesThreads = model.device->kind() == runtime::DeviceKind::NativeCPU;
  std::string_view format = model.program->format();
  return concat(model.deviceInfo.name, " (", printable(model.variant->target), " variant",
                format.empty() ? "" : " as ", format, ", ",
                usesThreads ? formatCount(threads, "thread", "threads")
                            : printable(model.deviceInfo.description),
                ")");
}

bool isEmulated(const runtime::Model &model) {
  return std::string_view(model.deviceInfo.description).find("emulated") != std::string_view::npos;
}

void createDirectory(const std::string &path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error)
    throw runtime::Error(CORBEL_ERROR_FILE, "cannot create the directory ", runtime::quote(path),
                         ": ", error.message());
}

} // namespace corbel::cli
