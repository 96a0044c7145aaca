// The file of `--tuning`: each target's choices, as JSON. docs/tuning.md has the format.

#pragma once

#include "compiler/tuning/Tuning.h"

namespace corbel {

struct TuningFile {
  static llvm::Expected<TuningFile> read(const std::string &path);
  std::string text() const;

  /// By the target's name.
  std::map<std::string, Choices> targets;
};

} // namespace corbel
