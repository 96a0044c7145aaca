// Reads an ONNX file into the graph dialect.

#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/Error.h"

#include <map>
#include <string>
#include <vector>

namespace corbel {

struct ImportOptions {
  /// Fixes symbolic dimensions, by their names in the file.
  std::map<std::string, int64_t> dimensions;
  /// Keeps others from a least to a greatest size, which each run checks.
  std::map<std::string, std::pair<int64_t, int64_t>> bounds;
  /// Fixes the whole shapes of inputs, by name.
  std::map<std::string, std::vector<int64_t>> shapes;
  /// Tensors at which to cut the graph, each a name or a list with commas. None keeps its outputs.
  std::vector<std::string> outputs;
  /// Files of ONNX functions, which take the place of the operators of their names.
  std::vector<std::string> functions;

  /// Whether the model is to be trained, and if so whether its own weights are: see Parameters.h.
  bool trains = false, trainsWeights = true;
  /// Patterns for the names of weights that are not.
  std::vector<std::string> frozen;
};

/// The module attribute that holds the model's metadata, as a dictionary of strings.
constexpr llvm::StringLiteral metadataAttribute = "graph.metadata";

/// Marks a `graph.require` that stands for a branch that was left out, which its user should know.
constexpr llvm::StringLiteral warningAttribute = "graph.warning";

/// Returns a module whose one public function is `main`. An error's message is meant for the user,
/// and starts with `path`.
llvm::Expected<mlir::OwningOpRef<mlir::ModuleOp>>
importModel(mlir::MLIRContext &context, llvm::StringRef path, const ImportOptions &options = {});

} // namespace corbel
