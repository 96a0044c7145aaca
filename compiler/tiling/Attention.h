// What the two tilings of attention share: its operands, and the arithmetic of an online softmax.

#pragma once

#include "compiler/tiling/AttentionOperands.h"

namespace corbel {

class Attention {
public:
  Attention(Kernel &kernel, AttentionOperands &operands);

  /// Starts the kernel. A work item is `count` queries of one head.
  void beginItem(int64_t count);

  /// The blocks of `size` keys that the item visits, and the first key of one.
  Expr blocksOf(int64_t size) const { return ceilDiv(visited.last + 1 - visited.first, size); }
  Expr beginBlock(Expr block, int64_t size);
  /// The same keys, with only the guards that loading them needs.
  Span readable(Span some) const;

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
  AttentionOperands &operands;
  Expr queries;
  int64_t depth, width;
  Schedule s;
  /// Of this work item.
  Expr firstQuery;
  AttentionOperands::Keys visited;
};

/// Scores and running sums are in scratch, and tiles are small.
void tileAttentionInScratch(const Attention &attention);
/// They are tiles, which a loop over the keys carries.
void tileAttentionInRegisters(Attention &attention);

} // namespace corbel
