// The command line of `corbel compile`.

#pragma once

#include "compiler/Target.h"
#include "compiler/import/decoder/ImportDecoder.h"
#include "compiler/training/Pipeline.h"

#include <variant>

namespace corbel {

/// Where to stop.
enum class Emit : uint8_t { Artifact, StaticLibrary, Graph, Tile, Plan, LLVM, Assembly };

struct CompileOptions {
  std::string model;
  /// Empty for standard output, which only text may go to.
  std::string output;
  /// Of a static library.
  std::string name;
  /// The file of choices, if there is one, and whether to time the kernels that it lacks.
  std::string tuning;
  bool tunes = false;
  std::vector<std::string> benchOptions;
  std::vector<std::string> targets = {"cpu"};
  std::string precision = "fp32";
  int64_t devices = 1;
  bool optimize = true;
  Emit emit = Emit::Artifact;
  ImportOptions import;
  TargetOptions target;

  /// Whether an ONNX file is to generate text, or to run as it is. If neither is said, it may do
  /// both.
  std::optional<bool> generates;
  DecoderOptions decoder;
  /// Empty for the defaults.
  std::string weights, cache;

  /// For `import.trains`.
  training::StepOptions step;

  bool fixesSignature() const {
    return !import.dimensions.empty() || !import.bounds.empty() || !import.shapes.empty() ||
           !import.outputs.empty();
  }
};

/// The options, or the exit status after --help or bad usage.
std::variant<CompileOptions, int> parseOptions(int argc, char **argv);

} // namespace corbel
