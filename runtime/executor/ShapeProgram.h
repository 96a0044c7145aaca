// Evaluates and prints an entry point's shape program.

#pragma once

#include "runtime/artifact/Format.h"

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace corbel::runtime {

/// Every value of the program. One that overflows or divides by zero is none, and so is each that
/// depends on it: a failed requirement usually explains the cause better than the arithmetic does.
struct ShapeResults {
  std::vector<std::optional<int64_t>> values;
  /// What first went wrong, or null.
  const char *problem = nullptr;
};

ShapeResults evaluateShapes(const artifact::EntryPointT &entry, std::span<const int64_t> symbols);

/// A value as a printable formula, such as "past + seq". A long one is cut short.
std::string formatShapeValue(const artifact::EntryPointT &entry, uint32_t value);

/// As in " (batch = 1, seq = 600)", or nothing if there are no symbols.
std::string formatSymbols(const artifact::EntryPointT &entry, std::span<const int64_t> symbols);

} // namespace corbel::runtime
