// How much a fused kernel computes and moves, for profiles.

#include "compiler/tiling/Work.h"

#include "dialects/graph/Graph.h"

using namespace mlir;
using namespace corbel::graph;

namespace corbel {
namespace {

Expr flopsOf(Operation *op) {
  if (op->getNumResults() != 1)
    return 0;
  Expr results = typeOf(op->getResult(0)).getNumElements();
  return TypeSwitch<Operation *, Expr>(op)
      .Case([&](MatMulOp matmul) { return 2 * results * shapeOf(matmul.getLhs()).back(); })
      .Case(
          [&](ConvOp conv) { return 2 * results * product(shapeOf(conv.getFilter()).drop_back()); })
      .Case([&](WindowOp window) { return results * llvm::product_of(window.getSizes()); })
      .Case([&](AttentionOp attention) {
        Expr keys = attention.getKey().getType().getSize(-2);
        return 2 * keys * (attention.getQuery().getType().getNumElements() + results);
      })
      .Case([&](PagedAttentionOp attention) {
        Expr keys = shapeOf(attention.getTable())[1] * shapeOf(attention.getKeys())[3];
        return 2 * keys * (attention.getQuery().getType().getNumElements() + results);
      })
      .Case<ReduceOp, ScanOp, SoftmaxOp, NormalizeOp>(
          [](auto sweep) { return sweep.getSource().getType().getNumElements(); })
      .Case([&](TransformOp transform) {
        return 2 * transform.getBlockSize() * transform.getSource().getType().getNumElements();
      })
      .Case([&](MapOp) { return results; })
      .Case([&](func::CallOp call) {
        return flopsIn(SymbolTable::lookupNearestSymbolFrom(call, call.getCalleeAttr()));
      })
      .Default(Expr(0));
}

/// A slice or a gather leaves the rest of its source unread, and a scatter the rest of its target.
/// Attention reads at most the pages in its table.
Expr elementsRead(Value tensor) {
  Expr all = typeOf(tensor).getNumElements(), read = 0;
  for (OpOperand &use : tensor.getUses()) {
    if (auto paged = dyn_cast<PagedAttentionOp>(use.getOwner());
        paged && (tensor == paged.getKeys() || tensor == paged.getValues()))
      return paged.getTable().getType().getNumElements() * product(shapeOf(tensor).drop_front());
    if (use.getOperandNumber() != 0 || !isa<ViewOp, GatherOp, ScatterOp>(use.getOwner()))
      return all;
    if (!isa<ScatterOp>(use.getOwner()))
      read += elementsRead(use.getOwner()->getResult(0));
  }
  return min(all, read);
}

} // namespace

Expr trafficOf(func::FuncOp kernel) {
  auto bytes = [](Value tensor, Expr count) {
    return ceilDiv(count * storedBits(elementTypeOf(tensor)), 8);
  };
  Expr traffic = 0;
  for (Value argument : kernel.getArguments())
    traffic += bytes(argument, elementsRead(argument));
  for (Value result : kernel.front().getTerminator()->getOperands()) {
    auto scatter = result.getDefiningOp<ScatterOp>();
    traffic += bytes(result, typeOf(scatter ? scatter.getUpdates() : result).getNumElements());
  }
  return traffic;
}

Expr flopsIn(Operation *function) {
  Expr flops = 0;
  function->walk([&](Operation *op) { flops += flopsOf(op); });
  return flops;
}

} // namespace corbel
