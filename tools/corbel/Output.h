// What the subcommands share in presenting results.

#pragma once

#include "runtime/executor/Session.h"
#include "tools/corbel/tensors/Files.h"

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace corbel::cli {

using Json = nlohmann::ordered_json;

/// Prints pure ASCII. Bytes of a string that are not UTF-8 become U+FFFD.
void printJson(const Json &value);

/// Text in aligned columns. Cells must be printable already.
class Table {
public:
  /// One character for each column: '<' aligns it left, '>' right.
  explicit Table(std::string alignments) : alignments(std::move(alignments)) {}

  void add(std::vector<std::string> row) { rows.push_back(std::move(row)); }
  void print(std::string_view indent = "") const;

private:
  std::string alignments;
  std::vector<std::vector<std::string>> rows;
};

std::string formatFixed(double value, int decimals);

/// As in "1 launch" and "2 launches".
std::string formatCount(size_t count, const char *singular, const char *plural);

/// As in "float32 [2, 3]", "sequence of 2 float32 tensors" or "no value".
std::string formatValue(const runtime::Port &port, const ValueView &tensors);

/// The first few, and how many more there are.
std::string formatNodes(std::span<const std::string> nodes);

/// As in "cpu (x86-64-v3 variant, 2 threads)". Other devices have their description there.
std::string formatDevice(const runtime::Model &model, unsigned threads);

/// A stand-in for a GPU's driver says so in its device's name.
bool isEmulated(const runtime::Model &model);

/// With its parents. It may exist already.
void createDirectory(const std::string &path);

} // namespace corbel::cli
