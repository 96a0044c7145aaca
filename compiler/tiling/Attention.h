// What the two tilings of attention share: its operands, and the arithmetic of an online softmax.

#pragma once

#include "compiler/tiling/Kernel.h"

namespace corbel {

class Attention {
public:
  explicit Attention(Kernel &kernel);

  /// Starts the kernel. A work item is `count` queries of one head.
  void beginItem(int64_t count);

  /// An operand's index within this item's head.
  Index at(Expr row, Expr column) const;
  /// Rows past the last query repeat it unless they are guarded, and are never stored.
  Expr query(const Span &rows) const {
    Expr position = firstQuery + rows.position;
    return rows.guards.empty() ? min(position, queries - 1) : position;
  }

  /// `y` may be a statistic, which is stretched to the tile.
  mlir::Value apply(graph::MapKind kind, mlir::Value x, mlir::Value y);
  mlir::Value zeroOutside(const Span &span, mlir::Value tile);

  /// Scales, caps and masks the products of some queries with the keys from `firstKey` on.
  mlir::Value scoresOf(mlir::Value products, const Span &rows, Expr firstKey, const Span &columns);
  /// What to subtract from scores whose maximum so far is `largest`.
  mlir::Value shiftFor(mlir::Value largest);
  mlir::Value exponential(mlir::Value x, mlir::Value shift);

  /// Divides rows of the output by their sums of weights, and stores them.
  class Division {
  public:
    Division(Attention &attention, const Span &rows, mlir::Value sum);
    void finish(mlir::Value output, const Span &columns) const;

  private:
    Attention &attention;
    const Span &rows;
    mlir::Value scale, isDefined;
  };

  Kernel &kernel;
  tile::Builder &b;
  graph::AttentionOp op;
  ShapeRef batchShape;
  Expr queries, keys;
  int64_t depth, width;
  Workload work;
  Schedule s;
  Expr firstQuery;

private:
  Index head;
};

/// Scores and running sums are in scratch, and tiles are small.
void tileAttentionInScratch(const Attention &attention);
/// They are tiles, which a loop over the keys carries.
void tileAttentionInRegisters(Attention &attention);

} // namespace corbel
