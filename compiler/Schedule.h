// The question that tiling puts to a target's cost model, and the answer.

#pragma once

#include "dialects/symbolic/Expr.h"

#include "mlir/IR/Types.h"

namespace corbel {

/// The type in which values of `stored` are computed: signless, packed integers as i8, and narrow
/// floats as f32.
mlir::Type computedType(mlir::Type stored);

/// A kernel, reduced to `batch` independent problems of `rows` × `columns` results.
struct Workload {
  enum class Kind : uint8_t {
    Plain,       ///< Any kernel, with no tuning wanted.
    Pointwise,   ///< Each result is computed from a few loads along the columns.
    Transpose,   ///< The same, but some loads are contiguous along the rows.
    Stencil,     ///< Each result combines `depth` taps, some of which neighbouring rows share.
    AlongRows,   ///< Each row is swept and combined: a sum, a norm, a softmax.
    DownColumns, ///< Each column is.
    Lines,       ///< Each row and column is a line of `depth` steps, which are taken in order.
    Merge,       ///< `batch` sequences of `depth` elements are sorted. A tile's rows merge at once.
    Product,     ///< [rows × depth] × [depth × columns]
    Attention,   ///< `rows` queries and `columns` keys of `depth` elements, and values of `width`.
    Recurrence,  ///< Steps of pointwise work and of products, all within one work item.
    BlockProduct, ///< A product whose integer sums are scaled after each `depthRun`.
  };

  Kind kind;
  mlir::Type element; ///< A `computedType`.
  Expr batch = 1, rows = 1, columns = 1, depth = 1, width = 1;
  /// Roughly how many instructions the fused elementwise work takes for each result.
  int64_t elementwiseCost = 0;
  /// The types in which the operands of a product or of attention are stored, or tf32 for an f32
  /// that may be rounded to that.
  mlir::Type lhs, rhs;
  /// A product's depth consists of runs of this many elements, which may lie far apart.
  Expr depthRun = 1;
  /// The widest element that the kernel loads or stores by vectors.
  int64_t streamedBytes = 4;
  /// What attention loads for each pair of a query and a key: its masks, unless all queries share
  /// them.
  int64_t maskBytes = 0;
};

/// How to cut a workload into tiles, and tiles into work items.
struct Schedule {
  /// The tile. A product or attention multiplies [rows × depth] by [depth × columns] at a time.
  int64_t rows = 1, columns = 1, depth = 1;
  /// A work item's share, in tiles. For attention, `blockColumns` is the keys taken at a time.
  int64_t blockRows = 1, blockColumns = 1;
  /// A product visits this many tiles of rows, at most, before it moves to the next columns.
  std::optional<int64_t> bandRows;
  /// The threads that share a tile. Each of its sizes is 1 or a multiple of theirs.
  int64_t threadRows = 1, threadColumns = 1;
  /// The columns that a thread holds side by side, if the target leaves that to the schedule.
  std::optional<int64_t> vectorWidth;
  /// Steps of a loop over dots whose operands are on their way, or at hand, at one time.
  int64_t stages = 1;
  /// Products over slices of the depth, and then their sum, would be faster than the whole.
  int64_t depthSplits = 1;
  /// A line or a merge of more steps than this is better cut into segments, which run side by side.
  std::optional<int64_t> segment;
  /// Dots take their operands as the workload stores them, and not extended to `element`.
  bool multipliesStored = false;
  /// Such a dot multiplies this many neighbours along the depth at once, which must lie together.
  int64_t depthGroup = 1;
  /// The columns in a panel of packed weights, unless they are the tile's.
  std::optional<int64_t> panelColumns;
  /// Attention keeps its sums in registers, as a tile of `rows` × this, and takes a head's whole
  /// depth at a time.
  std::optional<int64_t> heldWidth;
};

/// The size when all its symbols are 1.
int64_t atOnes(Expr size);
/// For cost models: the size if it is known, and else a likely one. At least 1.
int64_t estimate(Expr size);

inline int64_t divideUp(int64_t a, int64_t b) { return (a + b - 1) / b; }

/// What a target prefers, whatever the sizes.
struct TilingStyle {
  /// Columns in the narrowest tile worth having: a register's lanes, in bytes. Zero says that tiles
  /// keep their size at the edges of a tensor, under a mask. Otherwise edges get loops of their own
  /// and the rest needs no masks.
  int64_t edgeBytes = 0;
  /// Whether loads go through caches. Operands are then laid out for streaming: padding is stored,
  /// weights are prefetched, and what a dot reads many times is first copied to scratch.
  bool hasCaches = false;
  /// The cache that a core has to itself, within which chains of kernels keep what they pass on.
  int64_t cacheBytes = 0;
  /// Whether DMA moves tiles. It masks for nothing, but is slow unless addresses are linear and
  /// runs are long.
  bool hasDMA = false;

  bool peelsEdges() const { return edgeBytes != 0; }
};

} // namespace corbel
