// Builds tile programs from expressions, so that the C++ reads like the loop nest that it makes:
//
//   b.loop(rows, [&](Expr row) {
//     b.store(b.load(x, row * 64 + Expr::lane(columnAxis, 64), {}, {1, 64}), y, ...);
//   });
//
// Loop counters are handed out as expressions that know their range, which lets masks that always
// hold disappear as they are built.

#pragma once

#include "dialects/tile/Tile.h"

#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace corbel::tile {

using Values = llvm::SmallVector<mlir::Value, 4>;
/// A tile's rows and columns, a vector's columns, or nothing for a scalar.
using Sizes = llvm::SmallVector<int64_t, 2>;

Sizes sizesOf(mlir::Value value);
mlir::Type typeOf(llvm::ArrayRef<int64_t> sizes, mlir::Type element);

class Builder : public mlir::ImplicitLocOpBuilder {
public:
  /// Appends to `block`, the body of a kernel.
  Builder(mlir::Location location, mlir::Block *block);

  /// Lets expressions refer to `value`, an index or a tile of them, which is in [0, extent).
  Expr declare(mlir::Value value, std::optional<Expr> extent = std::nullopt);

  Index grid(ShapeRef extents);
  mlir::Value scratch(int64_t elements, mlir::Type element);
  /// From here on, `buffer` holds the elements of a larger one from `first` on, under their
  /// offsets.
  void window(mlir::Value buffer, Expr first) { windows[buffer] = first; }
  void barrier() { BarrierOp::create(*this); }

  /// Counts from 0 to `count`, which may be negative, and carries values from one turn to the next.
  Values loop(Expr count, mlir::ValueRange initial,
              llvm::function_ref<Values(Expr, mlir::ValueRange)> body);
  mlir::Value loop(Expr count, mlir::Value initial,
                   llvm::function_ref<mlir::Value(Expr, mlir::Value)> body);
  void loop(Expr count, llvm::function_ref<void(Expr)> body);
  /// Opens a nest of loops, and stays inside it.
  Index enter(ShapeRef counts);
  /// Runs `body` if `condition` is at least zero.
  void when(Expr condition, llvm::function_ref<void()> body);

  mlir::Value index(Expr value, const Sizes &sizes = {});
  mlir::Value mask(IndexRef conditions, const Sizes &sizes);
  mlir::Value load(mlir::Value buffer, Expr offset, IndexRef conditions, const Sizes &sizes);
  void store(mlir::Value value, mlir::Value buffer, Expr offset, IndexRef conditions = {});
  void prefetch(mlir::Value buffer, Expr offset);
  mlir::Value address(mlir::Value buffer, Expr offset, mlir::Type pointer);

  mlir::Value constant(mlir::TypedAttr scalar, const Sizes &sizes);
  mlir::Value number(double value, mlir::Type element, const Sizes &sizes);
  /// `value` in every position of something like `like`.
  mlir::Value numberLike(double value, mlir::Value like);
  mlir::Value broadcast(mlir::Value value, const Sizes &sizes);
  /// `value` where the conditions hold, and else `otherwise`.
  mlir::Value where(IndexRef conditions, mlir::Value value, mlir::Value otherwise);
  mlir::Value dot(mlir::Value lhs, mlir::Value rhs, mlir::Value accumulator,
                  mlir::Type lhsFormat = {}, mlir::Type rhsFormat = {});
  mlir::Value reduce(mlir::arith::AtomicRMWKind kind, mlir::Value source, unsigned axis);
  /// `a * b + c`, on floats or integers.
  mlir::Value multiplyAdd(mlir::Value a, mlir::Value b, mlir::Value c);

private:
  /// Expressions as an operation stores them: index `k` is its `k`th operand.
  struct Closed {
    Values indices;
    Index list;
  };
  Closed close(IndexRef list) const;
  Closed closeAccess(Expr offset, IndexRef conditions) const;

  Values variables;
  llvm::SmallDenseMap<mlir::Value, Expr> windows;
};

/// The conditions that do not provably hold; just -1 if one provably fails.
Index simplifyConditions(IndexRef conditions);

} // namespace corbel::tile
