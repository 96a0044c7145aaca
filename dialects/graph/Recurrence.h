// Where the variables of a `graph.recur` lie in its result.
//
// They follow one another, each as [slots, groups, rows, columns]. A kept variable has a slot for
// each step. Any other has one, which every step overwrites. If a variable is carried it has one
// more: at the front for its initial value, or else to take turns with the first.

#pragma once

#include "dialects/graph/Graph.h"

namespace corbel::graph {

class RecurrenceLayout {
public:
  RecurrenceLayout(mlir::ValueRange variables, llvm::ArrayRef<int64_t> carried,
                   llvm::ArrayRef<int64_t> kept);
  explicit RecurrenceLayout(RecurOp op)
      : RecurrenceLayout(op.getVariables(), op.getCarried(), op.getKept()) {}

  /// `position` is a group, a row and a column. Step -1 is a carried variable's initial value.
  Expr offsetOf(size_t variable, Expr step, IndexRef position) const;

  Expr size = 0;

private:
  struct Place {
    Expr start;
    ShapeRef slot;
    bool isCarried, isKept;
  };
  llvm::SmallVector<Place> places;
};

/// Erases what the variables do not depend on, in the body and among the operands.
void eraseUnusedInputs(RecurOp op);

} // namespace corbel::graph
