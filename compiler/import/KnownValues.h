// What is known about tensors' elements before the model runs.
//
// Operators build shape arithmetic like any other arithmetic, and know nothing of symbolic values.
// This interprets what they built over `Expr`, so that Shape → Gather → Mul → Concat gives Reshape
// a list such as [batch, 12 * seq, 64], and the operations themselves end up unused.

#pragma once

#include "compiler/constants/Evaluate.h"

namespace corbel::importer {

/// An element. Sizes pass through floats, as in ceil(height / 2.0), so it is a fraction.
struct Fraction {
  Expr numerator;
  int64_t denominator = 1;
};

/// The fraction of small terms that rounds to `value` in the float `type`, or comes closest.
std::optional<Fraction> simplestFraction(double value, mlir::Type type);

class KnownValues {
public:
  /// Shapes, pads and split sizes are no longer than this. Longer tensors are data.
  static constexpr int64_t maxElements = 64;

  using Elements = llvm::SmallVector<Fraction, 0>;

  /// The elements of a small tensor, in row-major order.
  std::optional<Elements> elementsOf(mlir::Value tensor);
  /// The same, for integers and booleans.
  std::optional<Index> integers(mlir::Value tensor);
  /// One element of an integer tensor of a fixed shape, whether or not the others are known.
  std::optional<Expr> element(mlir::Value tensor, int64_t offset);
  /// The elements of a tensor that depends on constants alone, unless they cost much to compute.
  std::optional<HostTensor> constant(mlir::Value tensor);
  bool isConstant(mlir::Value tensor);
  /// The element of an integer tensor of any size, as a function of `identityMap` of its shape.
  std::optional<Expr> formula(mlir::Value tensor, int depth = 0);

  /// Records what a run-time check guarantees: `value` is not negative.
  void assume(Expr value);
  bool isNonNegative(Expr value) const;
  /// `max(value, least)`, simplified by what is assumed.
  Expr atLeast(Expr value, Expr least) const {
    return isNonNegative(value - least) ? value : max(value, least);
  }
  /// 1 where `a < b` and 0 elsewhere, which is a number if the answer is known.
  Expr less(Expr a, Expr b) const;

  /// Where an element was last computed rather than moved: a tensor, and a row-major offset.
  using Origin = std::pair<mlir::Value, int64_t>;
  /// For a tensor of a fixed shape.
  static Origin originOf(mlir::Value tensor, int64_t offset);
  /// The symbols that have been bound to elements.
  llvm::DenseMap<Origin, Expr> bound;

  /// What is learnt while one of these lives is forgotten with it, as it holds only in one branch.
  class Scope {
  public:
    explicit Scope(KnownValues &known);
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;
    ~Scope();

  private:
    KnownValues &known;
    size_t analyzed;
    llvm::DenseMap<Expr, int64_t> lowerBounds;
    llvm::DenseMap<Origin, Expr> bound;
  };

private:
  struct Facts {
    bool isConstant = false;
    std::optional<Elements> elements;
  };

  void analyze(mlir::Value tensor);
  std::optional<Elements> interpret(mlir::Operation *op);
  std::optional<Fraction> apply(graph::MapOp op, llvm::ArrayRef<Fraction> operands) const;
  std::optional<Fraction> applyExactly(graph::MapOp op, llvm::ArrayRef<Fraction> operands) const;
  std::optional<Expr> formulaAt(mlir::Value tensor, Index index, int depth);
  std::optional<Expr> truncate(Expr a, Expr b) const;

  llvm::MapVector<mlir::Value, Facts> facts;
  /// For an expression without its offset, the least value that it is assumed to have.
  llvm::DenseMap<Expr, int64_t> lowerBounds;
};

} // namespace corbel::importer
