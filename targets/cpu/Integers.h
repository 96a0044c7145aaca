// Evaluates symbolic expressions with 64-bit integer arithmetic.

#pragma once

#include "dialects/tile/Builder.h"

namespace corbel::cpu {

/// The variables of one operation's expressions.
class Integers {
public:
  /// `indices` are the operation's operands, and `lane` says which element of a vector among them.
  Integers(tile::Builder &b, const llvm::DenseMap<Expr, mlir::Value> &symbols,
           mlir::ValueRange indices, int64_t lane = 0)
      : b(b), symbols(symbols), indices(indices), lane(lane) {}

  /// An i64. `e` has no lanes.
  mlir::Value evaluate(Expr e);

  /// An i1: whether all are at least zero.
  mlir::Value holds(IndexRef conditions);

  /// The terms of `e` summed by the loop in which they change, outermost first, and then its
  /// constant. Added in this order, each partial sum can be hoisted as far as it will go.
  llvm::SmallVector<mlir::Value> parts(Expr e);

  mlir::Value constant(int64_t value);

private:
  mlir::Value evaluate(const Atom &atom);
  mlir::Value compute(const Atom &atom);
  mlir::Value divide(const Atom &atom);
  int64_t loopDepth(const Term &term) const;

  tile::Builder &b;
  const llvm::DenseMap<Expr, mlir::Value> &symbols;
  mlir::ValueRange indices;
  int64_t lane;
  llvm::SmallDenseMap<const Atom *, mlir::Value> known;
};

} // namespace corbel::cpu
