// Builds operations apart, and outlines them as a function.

#include "compiler/import/Body.h"

#include "compiler/fusion/Groups.h"

#include "llvm/ADT/ScopeExit.h"

using namespace mlir;

namespace corbel::importer {

Body::Body(Builder &builder)
    : builder(builder),
      function(func::FuncOp::create(builder.location, "", builder.getFunctionType({}, {}))) {
  function->addEntryBlock();
}

Tensor Body::addArgument(graph::TensorType type) {
  return {builder, block().addArgument(type, builder.location)};
}

void Body::build(function_ref<void()> build) {
  OpBuilder::InsertionGuard guard(builder);
  KnownValues::Scope scope(builder.known);
  builder.setInsertionPointToEnd(&block());
  builder.openBodies.push_back(&block());
  llvm::scope_exit close([&] { builder.openBodies.pop_back(); });
  build();
}

void Body::commit() {
  Block &outer = *builder.getBlock();
  outer.getOperations().splice(outer.end(), block().getOperations());
}

void Body::finish(ArrayRef<Tensor> results, llvm::SetVector<Value> &captures) {
  OpBuilder b = OpBuilder::atBlockEnd(&block());
  func::ReturnOp::create(b, builder.location, llvm::to_vector_of<Value>(results));
  graph::eraseUnused(block());

  // Depth first, so that an operation is copied after its operands.
  b.setInsertionPointToStart(&block());
  IRMapping copies;
  auto isWanted = [&](Value value) {
    return value.getParentBlock() != &block() && !copies.contains(value) &&
           !captures.contains(value);
  };
  for (Operation &user : block()) {
    for (SmallVector<Value> pending(user.getOperands()); !pending.empty();) {
      Value value = pending.back();
      Operation *op = value.getDefiningOp();
      if (!isWanted(value))
        pending.pop_back();
      else if (!op || !(isFree(op) || builder.known.isConstant(value)))
        captures.insert(value);
      else if (llvm::any_of(op->getOperands(), isWanted))
        llvm::append_range(pending, op->getOperands());
      else
        b.clone(*op, copies);
    }
    for (OpOperand &use : user.getOpOperands())
      use.set(copies.lookupOrDefault(use.get()));
  }
}

FlatSymbolRefAttr Body::outline(StringRef name, ArrayRef<Value> captures) {
  for (Value value : captures)
    value.replaceUsesWithIf(block().addArgument(value.getType(), value.getLoc()),
                            [&](OpOperand &use) { return use.getOwner()->getBlock() == &block(); });
  function->setType(builder.getFunctionType(block().getArgumentTypes(),
                                            block().getTerminator()->getOperandTypes()));
  function->setPrivate();
  function->setName(builder.freshSymbol(name).str());
  auto reference = FlatSymbolRefAttr::get(function->getSymNameAttr());
  builder.main->getParentOp()->getBlock()->push_back(function.release());
  return reference;
}

void eraseUncalled(ModuleOp module) {
  // A body is outlined before its caller is, and `main` is the first function.
  auto functions = llvm::to_vector(module.getOps<func::FuncOp>());
  std::rotate(functions.begin(), functions.begin() + 1, functions.end());
  DenseSet<Attribute> called;
  for (func::FuncOp function : llvm::reverse(functions)) {
    if (function.isPrivate() && !called.contains(FlatSymbolRefAttr::get(function))) {
      function.erase();
      continue;
    }
    for (auto choice : function.getOps<graph::IfOp>())
      called.insert_range(std::array{choice.getThenBranchAttr(), choice.getElseBranchAttr()});
    for (auto loop : function.getOps<graph::LoopOp>())
      called.insert(loop.getCalleeAttr());
  }
}

} // namespace corbel::importer
