// Reads and prints a machine's description.

#include "runtime/drivers/npu/MachineFile.h"

#include "runtime/platform/Memory.h"
#include "runtime/support/Error.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <map>
#include <sstream>
#include <utility>

// toml++ 3.3 asserts that a key follows a table's "[", just before it reports that none does. With
// NDEBUG it assumes so, which is worse.
#undef NDEBUG
#define TOML_ASSERT(condition) static_cast<void>(0)
#include <toml++/toml.h>

namespace corbel::npu {
namespace {

using runtime::concat;
using runtime::Error;
using runtime::printable;
using runtime::quote;

/// A description takes about 1 KiB. Anything far larger is another kind of file.
constexpr size_t maxFileBytes = 1 << 20;
constexpr size_t maxProblemsShown = 10;
/// The table in which a field may be left out, for a type that the array lacks.
constexpr std::string_view ratesTable = "array.rates";
constexpr double slowestRate = 1.0 / 64;

/// Fifteen digits drop what a change of unit adds.
std::string formatNumber(double number) {
  std::array<char, 32> text{};
  return {text.data(),
          std::to_chars(text.begin(), text.end(), number, std::chars_format::general, 15).ptr};
}

/// The table's path, which may be empty, and the key.
std::pair<std::string_view, std::string_view> splitPath(std::string_view path) {
  size_t dot = path.rfind('.');
  return {path.substr(0, dot == path.npos ? 0 : dot), path.substr(dot + 1)};
}

class Reader {
public:
  Reader(const toml::table &root, const std::string &path) : root(root), path(path) {}

  Machine read() {
    checkVersion();
    checkKeys(root, "");
    machine.name = root["name"].value_or(std::filesystem::path(path).stem().string());
    if (const toml::node *name = root.get("name"); name && !name->is_string())
      report(name, "name must be text in quotes");
    for (const Field &field : fields)
      readField(field);
    if (problems.empty())
      checkArray();
    if (!problems.empty())
      fail();
    return machine;
  }

private:
  template <typename... Parts> void report(const toml::node *where, const Parts &...parts) {
    problems.push_back(concat(printable(path), where ? concat(":", where->source().begin.line) : "",
                              ": ", parts...));
  }

  [[noreturn]] void fail() const {
    std::string text = problems.front();
    for (size_t index = 1; index < std::min(problems.size(), maxProblemsShown); ++index)
      text += "\n" + problems[index];
    if (problems.size() > maxProblemsShown)
      text += concat("\nand ", problems.size() - maxProblemsShown, " more");
    throw Error(CORBEL_ERROR_ARGUMENT, text,
                "\n`corbel devices --machine atom` prints a description to start from");
  }

  /// Comes first, since another version has other fields.
  void checkVersion() {
    const toml::node *version = root.get("version");
    if (!version) {
      report(nullptr, "version is missing; start the file with `version = ", Machine::version, "`");
    } else if (version->value<int64_t>() != Machine::version || version->is_boolean()) {
      report(version, "version is ", spell(*version), ", and this Corbel reads only version ",
             Machine::version);
      fail();
    }
  }

  static std::string spell(const toml::node &node) {
    if (node.is_table() || node.is_array())
      return node.is_table() ? "a table" : "a list";
    if (node.is_string())
      return "the text " + quote(node.ref<std::string>());
    if (node.is_floating_point())
      return formatNumber(node.ref<double>());
    std::ostringstream text;
    node.visit([&](const auto &value) { text << value; });
    return text.str();
  }

  /// The keys that a table may have. `prefix` is empty, or its path and a dot.
  std::vector<std::string_view> keysUnder(const std::string &prefix) const {
    std::vector<std::string_view> keys;
    if (prefix.empty())
      keys = {"version", "name"};
    for (const Field &field : fields) {
      std::string_view key = field.path;
      if (!key.starts_with(prefix))
        continue;
      key = key.substr(prefix.size(), key.find('.', prefix.size()) - prefix.size());
      if (std::ranges::count(keys, key) == 0)
        keys.push_back(key);
    }
    return keys;
  }

  void checkKeys(const toml::table &table, const std::string &prefix) {
    std::vector<std::string_view> known = keysUnder(prefix);
    for (const auto &[key, node] : table) {
      std::string name = concat(prefix, key.str());
      if (std::ranges::count(known, key.str()) == 0)
        report(&node, "there is no field ", quote(name), "; ",
               prefix.empty() ? "the top level" : concat("[", splitPath(prefix).first, "]"),
               " has ", runtime::join(known));
      else if (keysUnder(name + ".").empty())
        continue;
      else if (node.is_table())
        checkKeys(*node.as_table(), name + ".");
      else
        report(&node, name, " is ", spell(node), ", and must be a table, as in [", name, "]");
    }
  }

  void readField(const Field &field) {
    const toml::node *node = root.at_path(field.path).node();
    bool isRate = splitPath(field.path).first == ratesTable;
    if (!node) {
      if (!isRate)
        report(nullptr, field.path, " is missing");
      return;
    }
    double number = node->is_integer() ? static_cast<double>(node->ref<int64_t>())
                                       : node->value_exact<double>().value_or(NAN);
    bool isWhole = std::holds_alternative<int64_t *>(field.value);
    int exponent = 0;
    if (isRate && number != 0 &&
        (std::frexp(number, &exponent) != 0.5 || number < slowestRate || number > field.greatest))
      report(node, field.path, " is ", spell(*node), ", and must be a power of two from ",
             formatNumber(slowestRate), " to ", formatNumber(field.greatest),
             ": the multiply-adds of one cell in a cycle");
    else if (!(number >= field.least && number <= field.greatest) ||
             (isWhole && number != std::floor(number)))
      report(node, field.path, " is ", spell(*node), ", and must be a ", isWhole ? "whole " : "",
             "number from ", formatNumber(field.least), " to ", formatNumber(field.greatest),
             node->is_string() ? ", with no quotes and no unit" : "");
    else
      field.set(number);
  }

  void checkArray() {
    const Machine::Array &array = machine.array;
    if (std::ranges::max(array.rates) == 0)
      report(root.at_path(ratesTable).node(), ratesTable,
             " gives the array no type; add one, as in `fp16 = 1`");
    for (auto [type, bytes] : {std::pair{ArrayType::FP32, 4},
                               {ArrayType::FP16, 2},
                               {ArrayType::BF16, 2},
                               {ArrayType::Int8, 1}}) {
      int64_t block = array.depth(type) * array.columns * bytes;
      if (!array.supports(type) || block < machine.tiles.scratchpadBytes)
        continue;
      return report(root.at_path("tiles.scratchpad_kib").node(), "tiles.scratchpad_kib gives ",
                    runtime::formatBytes(machine.tiles.scratchpadBytes), ", and the array's ",
                    array.depth(type), " x ", array.columns, " ", nameOf(type),
                    " weights alone take ", runtime::formatBytes(block),
                    "; raise it, or lower array.rows or array.columns");
    }
  }

  const toml::table &root;
  const std::string &path;
  Machine machine = {};
  std::vector<Field> fields = fieldsOf(machine);
  std::vector<std::string> problems;
};

const char *commentOn(std::string_view path) {
  static const std::map<std::string_view, const char *> comments = {
      {"chips.count", "that a model may be spread over; the other tables describe one"},
      {"chips.link_gb_per_s", "out of a chip, and as much into it"},
      {"tiles.scratchpad_kib", "in each tile"},
      {"array.rows", "each tile's systolic array: rows run along a product's depth"},
      {"array.weight_buffers", "with 2, the next weights load during a product"},
      {"array.rates.fp32", "a cell's multiply-adds in a cycle; 0 for a type that it lacks"},
      {"vector.lanes", "of 32 bits, in each tile"},
      {"vector.special_cycles", "for a division, a root or a transcendental"},
      {"sequencer.queue_depth", "instructions that may wait for each engine"},
      {"sequencer.launch_cycles", "to start a launch, and to see it end"},
      {"dma.engines", "in each tile: 1 or 2"},
      {"dma.setup_cycles", "for each transfer"},
      {"network.bytes_per_cycle", "into a tile, and as much out of it"},
      {"shared.size_kib", "SRAM that all tiles of a chip reach"},
      {"shared.bytes_per_cycle", "for all tiles together"},
      {"dram.gb_per_s", "reads and writes together"},
      {"dram.burst_bytes", "the least that it moves"}};
  auto found = comments.find(path);
  return found == comments.end() ? nullptr : found->second;
}

} // namespace

Machine parseMachine(std::string_view text, const std::string &path) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    throw Error(CORBEL_ERROR_ARGUMENT, printable(path), " is in UTF-16; save it as UTF-8");
  if (text.size() > maxFileBytes)
    throw Error(CORBEL_ERROR_ARGUMENT, printable(path), " has ", runtime::formatBytes(text.size()),
                ", too much for a machine's description");
  try {
    return Reader(toml::parse(text), path).read();
  } catch (const toml::parse_error &error) {
    size_t number = error.source().begin.line;
    for (size_t line = 1; line < number; ++line)
      text.remove_prefix(text.find('\n') + 1);
    constexpr size_t maxShown = 100;
    throw Error(CORBEL_ERROR_ARGUMENT, printable(path), ":", number, ": ",
                quote(text.substr(0, std::min(text.find_first_of("\r\n"), maxShown))),
                " is not TOML: ", printable(error.description()));
  }
}

Machine loadMachine(const std::string &presetOrPath) {
  for (const Machine &preset : presets())
    if (presetOrPath.empty() || presetOrPath == preset.name)
      return preset;
  platform::Mapping file;
  try {
    file = platform::Mapping::openFile(presetOrPath);
  } catch (const Error &error) {
    throw Error(error.status, error.what(), "; a machine is a description's path, or one of ",
                runtime::join(presets(), [](const Machine &preset) { return preset.name; }));
  }
  return parseMachine({reinterpret_cast<const char *>(file.bytes().data()), file.bytes().size()},
                      presetOrPath);
}

std::string printMachine(const Machine &machine) {
  constexpr size_t commentColumn = 26;
  std::ostringstream text;
  text << "# A tile machine, for `corbel compile --target npu:FILE`.\n"
       << "version = " << Machine::version << "\nname = "
       << toml::toml_formatter(toml::value(machine.name), toml::format_flags::allow_unicode_strings)
       << "\n";
  Machine copy = machine;
  std::string_view current;
  for (const Field &field : fieldsOf(copy)) {
    auto [table, key] = splitPath(field.path);
    if (std::exchange(current, table) != table)
      text << "\n[" << table << "]\n";
    std::string line = concat(key, " = ", formatNumber(field.get()), " ");
    if (const char *comment = commentOn(field.path))
      line.append(commentColumn - std::min(line.size(), commentColumn), ' ') +=
          concat("# ", comment);
    else
      line.pop_back();
    text << line << "\n";
  }
  return text.str();
}

} // namespace corbel::npu
