// Operations that are built apart, and then become a function, join the builder's block, or are
// dropped.

#pragma once

#include "compiler/import/Builder.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/SetVector.h"

namespace corbel::importer {

class Body {
public:
  explicit Body(Builder &builder);

  /// An argument of the function that this may become, ahead of those that `outline` adds.
  Tensor addArgument(graph::TensorType type);
  /// Has `build` append operations here. They may use any tensor from outside. What they check
  /// holds only until it returns.
  void build(llvm::function_ref<void()> build);
  /// Appends the operations to the builder's block.
  void commit();
  void clear() { block().clear(); }

  /// Ends the body, and adds to `captures` the tensors from outside that it needs. It gets copies
  /// of constants and views instead, so that they fold and fuse as they do anywhere.
  void finish(llvm::ArrayRef<Tensor> results, llvm::SetVector<mlir::Value> &captures);
  /// Makes a finished body a function of the module, which takes `captures` last.
  mlir::FlatSymbolRefAttr outline(llvm::StringRef name, llvm::ArrayRef<mlir::Value> captures);

private:
  mlir::Block &block() { return function->front(); }

  Builder &builder;
  mlir::OwningOpRef<mlir::func::FuncOp> function;
};

/// Erases the functions of bodies whose ifs and loops were dropped.
void eraseUncalled(mlir::ModuleOp module);

} // namespace corbel::importer
