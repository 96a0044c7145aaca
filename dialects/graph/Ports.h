// How the function of a model names its arguments and its results.

#pragma once

#include "dialects/graph/Graph.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace corbel::graph {

/// An argument or a result, as its attributes `graph.name` and `graph.role` describe it.
struct Port {
  llvm::StringRef name;
  /// For a part of an optional or a sequence: "presence", "elements" or "layout". Decoders and
  /// training steps have roles of their own. A plain tensor has none.
  llvm::StringRef role;

  static Port ofArgument(mlir::func::FuncOp function, unsigned position);
  static Port ofResult(mlir::func::FuncOp function, unsigned position);

  mlir::DictionaryAttr attributes(mlir::MLIRContext *context) const;
};

/// By default it follows all the others.
mlir::BlockArgument addArgument(mlir::func::FuncOp function, Port port, TensorType type,
                                std::optional<unsigned> position = std::nullopt);

} // namespace corbel::graph
