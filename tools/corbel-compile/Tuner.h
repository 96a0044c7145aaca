// `--tune`: times each kernel's schedules within the whole model, and keeps the fastest.

#pragma once

#include "compiler/tuning/Tuning.h"

namespace corbel {

struct Tuner {
  /// Plans and tiles the model, as `setTuning` says.
  std::function<llvm::Expected<mlir::OwningOpRef<mlir::ModuleOp>>(const Choices &, size_t trial)>
      lower;
  std::function<llvm::Error(mlir::ModuleOp planned, const std::string &path)> writeArtifact;
  /// For `corbel bench`, which does the timing: a driver may bring an LLVM of its own.
  std::vector<std::string> benchOptions;

  /// Adds a choice for each workload that has none.
  llvm::Error tune(Choices &choices) const;
};

} // namespace corbel
