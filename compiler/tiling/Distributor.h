// Splits tiles among a work item's threads, and each thread's part among its registers.
//
// Threads form a grid of rows × columns, and deal out a tile like cards: a vector of columns at a
// time across, a row at a time down. With 2 × 2 threads and vectors of 4, a 4×16 tile goes to
//
//     0000 1111 0000 1111
//     2222 3333 2222 3333
//     0000 1111 0000 1111
//     2222 3333 2222 3333
//
// An axis of size 1 is repeated in every thread. A CPU has one thread, which holds everything.
//
// Each such vector is a *piece*. Loads, masks and elementwise operations can produce any piece on
// demand, by substituting its position for `row` and `column`; one that is the same in all its
// lanes comes out as a scalar. Dots, reductions and loops hold their results as dealt. A target
// adds how to compute a dot and how threads combine their values.

#pragma once

#include "dialects/tile/Builder.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/ScopedHashTable.h"

namespace corbel {

/// A piece's position in its tile. If it is a vector, then one of the two depends on its lane.
struct Cell {
  Expr row, column;

  /// Empty for a scalar.
  tile::Sizes sizes() const;
};

class Distributor {
public:
  Distributor(mlir::func::FuncOp kernel, int64_t vectorWidth);
  virtual ~Distributor() = default;

  /// Replaces the kernel's body.
  void run();

protected:
  virtual void lowerDot(tile::DotOp op) = 0;
  /// Combines each of `partial` with the same piece of the other threads along `axis`.
  virtual void combineThreads(mlir::arith::AtomicRMWKind kind, unsigned axis,
                              tile::Values &partial) {}
  /// A chance to `define` a load's pieces in a better way than one by one.
  virtual void anticipate(tile::LoadOp op) {}

  /// Calls `emitLoop`.
  virtual void lowerLoop(mlir::scf::ForOp op);

  /// `step` is given the counter, and must call the function that emits the body.
  void emitLoop(mlir::scf::ForOp op,
                llvm::function_ref<void(Expr, llvm::function_ref<void()>)> step);
  /// While `body` runs, pieces that are computed on demand are those of another step of `loop`.
  void atStep(mlir::scf::ForOp loop, Expr step, llvm::function_ref<void()> body);

  /// Whether pieces of the result are computed when they are asked for. That emits a chain of
  /// operations one piece at a time, which keeps few registers alive.
  static bool isOnDemand(mlir::Operation *op);
  /// Whether the load is contiguous down its rows, and strides across its columns.
  static bool isTransposed(tile::LoadOp op);

  /// This thread's cells of a tile, row by row.
  llvm::SmallVector<Cell> cellsOf(mlir::Value tile) const;
  /// Lanes in each of those cells.
  int64_t widthOf(mlir::Value tile) const;

  /// A scalar index: a loop's counter, bound or carried value, or a coordinate of the grid.
  Expr exprOf(mlir::Value index);

  /// A scalar, if the piece is uniform.
  mlir::Value piece(mlir::Value tile, Cell cell);
  /// The piece at its cell's full width.
  mlir::Value wholePiece(mlir::Value tile, Cell cell) {
    return b.broadcast(piece(tile, cell), cell.sizes());
  }
  void define(mlir::Value tile, Cell cell, mlir::Value value) {
    pieces.insert({tile, cell.row, cell.column}, value);
  }

  /// An operation's expressions at a cell, and the sizes that their values take.
  struct Resolved {
    Index list;
    tile::Sizes sizes;
  };
  Resolved resolve(mlir::ValueRange indices, IndexRef list, Cell cell);
  mlir::Value bufferOf(mlir::Value original) const { return buffers.lookup(original); }

  using Pieces = llvm::ScopedHashTable<std::tuple<mlir::Value, Expr, Expr>, mlir::Value>;

  mlir::func::FuncOp kernel;
  tile::Builder b;
  int64_t vectorWidth;
  /// The pieces of a long elementwise chain that are computed side by side, an operation at a time.
  int64_t abreast = 1;
  /// Open a scope on this around any loop that asks for pieces.
  Pieces pieces;
  /// The threads along each axis, and this one's place among them.
  std::array<int64_t, 2> threads = {1, 1};
  std::array<Expr, 2> thread = {0, 0};

private:
  tile::Values lowerBlock(mlir::Block &block);
  void lower(mlir::Operation *op);
  void lowerStore(tile::StoreOp op);
  void lowerReduce(tile::ReduceOp op);
  mlir::Value computePiece(mlir::Operation *op, Cell cell);
  mlir::Value computeElementwise(mlir::Operation *op, Cell cell);
  void computeAbreast(mlir::Value tile);
  void computeAll(mlir::Value tile);
  tile::Values allPieces(mlir::ValueRange tiles);
  void defineAll(mlir::ValueRange tiles, mlir::ValueRange values);

  /// What has become of loop counters and grid coordinates, and of buffers.
  llvm::DenseMap<mlir::Value, Expr> counters;
  mlir::IRMapping buffers;
};

} // namespace corbel
