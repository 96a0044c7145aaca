// A kernel while it is being tiled: what every tiling needs, and the tilings themselves.

#pragma once

#include "compiler/Target.h"
#include "compiler/tiling/Emitter.h"

namespace corbel {

/// One tile's part of one axis.
struct Span {
  Span(unsigned axis, Expr origin, int64_t size, std::optional<Expr> end = std::nullopt);

  Expr origin;
  int64_t size;
  /// `origin`, plus the lane.
  Expr position;
  /// Holds for the lanes that lie before the end.
  Index guards;
};

Site siteOf(const Span &rows, const Span &columns);

/// The tiles of an axis that one work item takes: the `number`th run of `tiles`.
struct Share {
  Expr number;
  int64_t tiles;
};

/// A shape's axes in three groups, each of which is flattened to one number.
struct Space {
  using Axes = llvm::SmallVector<int64_t>;

  Expr extent(const Axes &group) const { return product(permute(shape, group)); }
  Index at(Expr outerIndex, Expr row, Expr column) const;

  ShapeRef shape;
  Axes outer, rows, columns;
};

/// The longest run at the end of `axes` that can be flattened with every access staying linear.
Space::Axes contiguousRun(ShapeRef shape, llvm::ArrayRef<int64_t> axes, IndexRef accesses);

class Kernel {
public:
  /// `source` is the fused function, and `body` the empty block of the tiled one.
  Kernel(mlir::func::FuncOp source, mlir::Block *body, const Target &target);

  Emitter emitter() { return {b, buffers, style.hasDMA}; }
  /// For views of the anchor's operands that suit a tiling better.
  mlir::OpBuilder graphBuilder() const { return mlir::OpBuilder(anchor); }

  /// Asks the target, and remembers the answer.
  Schedule choose(Workload workload);

  /// The expressions that computing and storing `core` uses, in terms of its indices.
  Index accesses() const;
  bool storesContiguously() const;

  /// Stores a tile of `core`.
  void store(mlir::Value tile, IndexRef index, const Site &site);
  /// Computes a tile of `core` from the same tile of the anchor, and stores it.
  void finish(mlir::Value anchorTile, IndexRef index, const Site &site);

  /// The narrowest tile, along an axis, that is worth having.
  int64_t granule(unsigned axis) const;
  /// Loops over tiles of `size` that cover [0, extent), or a share of them. At the edge they may be
  /// smaller or masked.
  void forTiles(unsigned axis, Expr extent, int64_t size, std::optional<Share> share,
                llvm::function_ref<void(const Span &)> body);
  /// Loops over a product's depth, carrying the accumulator. At the edge, the steps are masked if
  /// the target masks, and else shorter.
  mlir::Value
  forDepth(Expr extent, int64_t size, mlir::Value accumulator,
           llvm::function_ref<mlir::Value(const Span &across, const Span &down, mlir::Value)> body);

  tile::Builder b;
  const TilingStyle style;
  /// The operation with loops, if any.
  mlir::Operation *anchor = nullptr;
  /// The result, before a last view that the kernel applies as it stores. It has the anchor's
  /// shape.
  mlir::Value core;
  /// The type in which `core`, or the anchor if there is one, is computed.
  mlir::Type element;
  int64_t elementwiseCost = 0;
  Schedule schedule;
  /// The result's buffer, for an anchor that works in it. Others use `store`.
  mlir::Value output;

private:
  const Target &target;
  mlir::ValueRange buffers;
  /// In terms of `core`'s indices.
  Expr outputOffset;
  int64_t streamedBytes = 0;
};

/// Replaces a fused function by its tiled form. `own` is a target's tiling, which may decline.
void tileFunction(mlir::func::FuncOp function, const Target &target, bool plain,
                  llvm::function_ref<bool(Kernel &)> own = {});

/// Each tile of the result is computed on its own. Any anchor must have a plain form.
void tilePointwise(Kernel &kernel, bool plain);
/// A result of fewer than 8 bits an element.
void tilePacked(Kernel &kernel);
/// Reductions, softmax and norms.
void tileSweeps(Kernel &kernel);
void tileScan(Kernel &kernel);
void tileScatter(Kernel &kernel);
void tileLeast(Kernel &kernel);
void tileSort(Kernel &kernel);
void tileProduct(Kernel &kernel);
/// A matrix product whose right side is a formula of quantised weights.
void tileDecodedProduct(Kernel &kernel);
void tileAttention(Kernel &kernel);
void tileRecurrence(Kernel &kernel, bool plain);

} // namespace corbel
