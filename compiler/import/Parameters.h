// What importing for training adds: initializers become state, and BatchNorm and Dropout behave as
// they do in training.

#pragma once

#include "compiler/import/Scope.h"

namespace corbel::importer {

/// A user's patterns, in which `*` is any text. One matches a whole name, or a run of its parts
/// between dots and slashes: "fc1" matches "net.fc1.bias" and "/fc1/Gemm", but not "fc10.bias".
class NamePatterns {
public:
  NamePatterns(llvm::StringRef flag, llvm::ArrayRef<std::string> patterns)
      : flag(flag), patterns(patterns), hasMatched(patterns.size()) {}

  /// Whether any pattern matches any of the names that one thing has.
  bool match(llvm::ArrayRef<llvm::StringRef> names);
  /// A pattern that has matched no `thing` is a mistake.
  void checkAllMatched(llvm::StringRef thing) const;

private:
  llvm::StringRef flag;
  llvm::ArrayRef<std::string> patterns;
  std::vector<bool> hasMatched;
  llvm::SmallVector<llvm::StringRef> examples;
};

/// Appends an argument to the model, which is trained and starts as the constant `initial`.
Tensor addParameter(Builder &builder, llvm::StringRef name, Tensor initial);

class Parameters {
public:
  /// Rewrites the file's graph. Without `trainsWeights`, all of them are frozen.
  Parameters(mlir::MLIRContext &context, ModelFile &file, llvm::ArrayRef<std::string> frozen,
             bool trainsWeights);

  /// After the inputs, and after the outputs.
  void declare(Builder &builder, Scope &scope) const;
  void describe(mlir::ModuleOp module) const;

private:
  void nameNodes();
  void untieUniformVectors();
  void choose(llvm::ArrayRef<std::string> frozen);
  void useBatchStatistics(onnx::NodeProto &node);
  void dropAtRandom(onnx::NodeProto &node);

  void addInitializer(const std::string &name, onnx::TensorProto tensor);
  /// The initializer that a tensor is, or is made from by nodes of those kinds.
  const onnx::TensorProto *rootOf(llvm::StringRef name,
                                  llvm::ArrayRef<llvm::StringRef> through = {"Identity"}) const;
  bool isUniform(const onnx::TensorProto &tensor) const;
  HostTensor read(const onnx::TensorProto &tensor) const;

  mlir::MLIRContext &context;
  ModelFile &file;
  onnx::GraphProto &graph;
  llvm::StringMap<const onnx::TensorProto *> initializers;
  llvm::StringMap<const onnx::NodeProto *> producers;
  /// For a copy of a shared vector, the name by which a user knows it.
  llvm::StringMap<std::string> stems;
  llvm::SetVector<const onnx::TensorProto *> trained;
  /// BatchNorm's running statistics. The graph's last outputs are their next values.
  llvm::SetVector<const onnx::TensorProto *> statistics;
};

} // namespace corbel::importer
