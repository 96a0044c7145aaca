// Evaluates symbolic expressions with integer arithmetic.

#pragma once

#include "dialects/tile/Builder.h"

namespace corbel {

/// The variables of one operation's expressions.
class Integers {
public:
  /// `indices` are the operation's operands, and `lane` says which element of a vector among them.
  /// All arithmetic is in `type`.
  Integers(tile::Builder &b, mlir::Type type, const llvm::DenseMap<Expr, mlir::Value> &symbols,
           mlir::ValueRange indices, int64_t lane = 0)
      : b(b), type(type), symbols(symbols), indices(indices), lane(lane) {}

  /// `e` has no lanes.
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
  mlir::Type type;
  const llvm::DenseMap<Expr, mlir::Value> &symbols;
  mlir::ValueRange indices;
  int64_t lane;
  llvm::SmallDenseMap<const Atom *, mlir::Value> known;
};

} // namespace corbel
