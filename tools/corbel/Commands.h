// The subcommands of `corbel`. Each prints to standard output, and throws on a user's error.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace corbel::cli {

/// Symbols' names and sizes.
using Dims = std::vector<std::pair<std::string, int64_t>>;

/// The flags of all subcommands. Main.cpp says which takes which.
struct Options {
  std::string artifact;
  std::vector<std::string> inputs;
  Dims dims;
  std::string outputDirectory;
  std::optional<std::string> extractDirectory;
  std::optional<std::string> device;
  std::optional<std::string> timeline;
  std::optional<std::string> machine;
  std::optional<std::string> savedInputs;
  std::optional<std::string> svg;
  std::optional<double> peakGflops, peakGbps;
  /// Of a language model's sequences.
  std::optional<uint64_t> length, batch;
  unsigned threads = 0;
  bool generate = false;
  bool profile = false;
  bool timingOnly = false;
  bool json = false;
};

void run(const Options &options);
void bench(const Options &options);
void inspect(const Options &options);
void listDevices(const Options &options);

/// Becomes the Python package's subcommand that the first argument names.
[[noreturn]] void runInPython(const std::vector<std::string> &arguments);

} // namespace corbel::cli
