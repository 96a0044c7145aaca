// Which function or operator each node means, and a check that every node means one.

#pragma once

#include "compiler/import/Registry.h"
#include "compiler/import/onnx-ml.pb.h"

namespace corbel::importer {

/// Versions, by domain.
using Opsets = llvm::StringMap<int64_t>;

/// The default domain has two spellings, of which this gives the empty one.
llvm::StringRef domainOf(llvm::StringRef spelling);
/// "Relu", "com.microsoft.Gelu".
std::string operatorName(const onnx::NodeProto &node);

/// The operators that a model can use: the functions that the user gives, then Corbel's own
/// operators, then the model's functions.
class Library {
public:
  Library(const onnx::ModelProto &model, llvm::ArrayRef<onnx::FunctionProto> given);

  const Operator *findOperator(const onnx::NodeProto &node, const Opsets &opsets) const;
  const onnx::FunctionProto *findFunction(const onnx::NodeProto &node) const;

  const Opsets &opsets() const { return modelOpsets; }
  Opsets opsets(const onnx::FunctionProto &function) const;

private:
  Opsets modelOpsets;
  /// By domain, name and overload.
  std::map<std::array<llvm::StringRef, 3>, const onnx::FunctionProto *> functions, givenFunctions;
};

/// Fails, listing them all, if nodes that the outputs need are not supported. Also fails if
/// functions are recursive or expand past the limit, or if a node is malformed whatever its inputs.
void survey(const Library &library, const onnx::GraphProto &graph);

} // namespace corbel::importer
