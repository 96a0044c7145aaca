// A kernel while it is being tiled: what every tiling needs, and the tilings themselves.

#pragma once

#include "compiler/Target.h"
#include "compiler/fusion/KernelParts.h"
#include "compiler/tiling/Emitter.h"

namespace corbel {

struct BlockProduct;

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

/// The rows that a kernel computes: all of them, unless it is a stage of a chain.
struct Band {
  Expr first, count;
  /// A divisor of `count`.
  int64_t granule = 1;
};

class Kernel : public KernelParts {
public:
  /// `source` is the fused function, and `buffers` hold its arguments and its result.
  Kernel(mlir::func::FuncOp source, tile::Builder builder, mlir::ValueRange buffers,
         const Target &target, std::optional<Band> band = std::nullopt);

  /// The buffer that a stage takes from the one before holds only the elements that it wants.
  Emitter emitter(bool mayReadStage = true) {
    return {b, buffers, style.hasDMA || (isStage() && mayReadStage)};
  }
  /// For views of the anchor's operands that suit a tiling better.
  mlir::OpBuilder graphBuilder() const { return mlir::OpBuilder(anchor); }

  /// Asks the target, and remembers the answer.
  Schedule choose(Workload workload);

  bool isStage() const { return band.has_value(); }
  /// For the tilings that can be stages: which of their `rows` to compute, and their work items,
  /// which in a stage are loops.
  Band rowsOf(Expr rows) const { return band.value_or(Band{0, rows}); }
  Index grid(ShapeRef extents) { return isStage() ? b.enter(extents) : b.grid(extents); }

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
  /// The type in which `core`, or the anchor if there is one, is computed.
  mlir::Type element;
  int64_t elementwiseCost = 0;
  Schedule schedule;
  /// The result's buffer, for an anchor that works in it. Others use `store`.
  mlir::Value output;
  const Target &target;

private:
  /// Where the tiles go: the source, or the chain of which that is a stage.
  mlir::func::FuncOp function;
  mlir::ValueRange buffers;
  std::optional<Band> band;
  int64_t streamedBytes = 0;
};

/// Replaces a fused function by its tiled form. `own` is a target's tiling, which may decline.
void tileFunction(mlir::func::FuncOp function, const Target &target, bool plain,
                  llvm::function_ref<bool(Kernel &)> own = {});

/// Picks one of the tilings below.
void tileByAnchor(Kernel &kernel, bool plain);
/// A function that calls its stages.
void tileChain(mlir::func::FuncOp function, tile::Builder &builder, const Target &target);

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
/// The same in integers.
void tileBlockProduct(Kernel &kernel, const BlockProduct &product);
void tileTransform(Kernel &kernel);
void tileAttention(Kernel &kernel);
void tileRecurrence(Kernel &kernel, bool plain);

} // namespace corbel
