// The command line of `corbel compile`.

#pragma once

#include "compiler/Target.h"
#include "compiler/import/Import.h"

#include <variant>

namespace corbel {

/// Where to stop.
enum class Emit : uint8_t { Artifact, Graph, Tile, Plan, LLVM, Assembly };

struct CompileOptions {
  std::string model;
  /// Empty for standard output, which only text may go to.
  std::string output;
  std::vector<std::string> targets = {"cpu"};
  std::string precision = "fp32";
  int64_t devices = 1;
  bool optimize = true;
  Emit emit = Emit::Artifact;
  ImportOptions import;
  TargetOptions target;
};

/// The options, or the exit status after --help or bad usage.
std::variant<CompileOptions, int> parseOptions(int argc, char **argv);

} // namespace corbel
