// Builds a `graph.recur`: a loop that stays inside one kernel. Its equations are written for all
// steps at once, on tensors of [steps, groups, rows, columns]:
//
//   Recurrence loop(steps, {h0}, Recurrence::Rowwise);
//   Tensor before = loop.previous(0);
//   Tensor h = loop.update(0, tanh(x + matmul(before, weights)));
//   loop.finish({h});
//   return {loop.all(h), loop.last(h)};
//
// Whatever is built between the constructor and `finish` is computed inside the loop, each time
// that it is read. So build what does not depend on a variable first, and `store` what is read
// twice.

#pragma once

#include "compiler/import/Builder.h"

namespace corbel::importer {

class Recurrence {
public:
  /// What is independent, and so may run in parallel: the groups, or also the rows of each.
  enum Independence : uint8_t { Groupwise, Rowwise };

  /// Each of `initial` is [groups, rows, columns], and starts a state.
  Recurrence(Expr steps, llvm::ArrayRef<Tensor> initial, Independence independence);

  /// A state as each step finds it.
  Tensor previous(size_t state) { return {builder, body.getArgument(state)}; }
  /// Makes `value` a variable, which each step computes once, after those before it.
  Tensor store(Tensor value);
  /// The same, for the variable that is the next value of `state`.
  Tensor update(size_t state, Tensor value);

  /// Ends the body. `all` can be asked for the variables in `kept`.
  void finish(llvm::ArrayRef<Tensor> kept = {});

  Tensor all(Tensor variable) const;
  /// A state after the last step.
  Tensor last(Tensor variable) const;

private:
  int64_t numberOf(Tensor variable) const;

  Builder &builder;
  Expr steps;
  Independence independence;
  mlir::Region body;
  std::optional<mlir::OpBuilder::InsertionGuard> outside;
  llvm::SmallVector<mlir::Value> inputs, variables;
  Integers carried;
  graph::RecurOp op;
};

} // namespace corbel::importer
