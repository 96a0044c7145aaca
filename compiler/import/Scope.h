// Builds the nodes of one graph or function, and holds its tensors by name.

#pragma once

#include "compiler/import/ModelFile.h"
#include "compiler/import/Survey.h"

namespace corbel::importer {

class Scope {
public:
  /// What all scopes of a model share.
  struct Model {
    ModelFile &file;
    const Library &library;
    Builder &builder;
  };

  explicit Scope(const Model &model) : model(model), opsets(model.library.opsets()) {}

  void define(llvm::StringRef name, Datum datum) { data[name] = std::move(datum); }
  /// Builds a graph whose inputs have been defined, and returns its outputs.
  Data build(const onnx::GraphProto &graph);

private:
  friend class Node;

  Scope nested() const;
  Tensor constant(const onnx::TensorProto &proto) const;
  Tensor constant(const onnx::SparseTensorProto &proto) const;
  Datum lookup(llvm::StringRef name);
  Data inlineGraph(const onnx::GraphProto &graph, llvm::ArrayRef<Datum> arguments);
  Data inlineFunction(const onnx::FunctionProto &function, const Node &call,
                      const std::string &callName);
  void buildNode(const onnx::NodeProto &proto, int position);
  Data buildChecked(const onnx::NodeProto &proto, const std::string &name);

  const Model &model;
  Opsets opsets;
  /// Of the call, inside a function.
  llvm::StringMap<const onnx::AttributeProto *> attributes;
  /// The names of the calls that lead here, each with a slash.
  std::string prefix;
  int depth = 1;

  /// Whose tensors a subgraph can read.
  Scope *outer = nullptr;
  llvm::StringMap<Datum> data;
  /// Descriptions of outputs that their operators did not build, which is an error only if they are
  /// read.
  llvm::StringMap<std::string> unbuilt;
  /// These become constants when they are first read.
  llvm::StringMap<std::variant<const onnx::TensorProto *, const onnx::SparseTensorProto *>>
      initializers;
};

} // namespace corbel::importer
