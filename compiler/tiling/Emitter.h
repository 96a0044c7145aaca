// Computes a tile of any tensor of a kernel, from its index.
//
// This is both how fusion is carried out and the plain lowering: asking for a tile of the result
// asks for tiles of its operands at the indices that it needs, down to loads from the arguments.
// A tuned tiling computes its anchor its own way, and `bind`s the result.

#pragma once

#include "dialects/tile/Builder.h"

namespace corbel {

/// Where a tile is wanted.
struct Site {
  tile::Sizes sizes;
  /// Where one of these is negative the index means nothing, and the value there is unspecified.
  Index guards;

  Site guardedBy(IndexRef more) const;
};

/// A tensor that is a buffer, or a view of one.
struct Address {
  mlir::Value buffer;
  /// In terms of the tensor's indices.
  Expr offset;
  /// The buffer's length.
  Expr size;
};

/// Remembers what it has emitted, so use one Emitter within one block.
class Emitter {
public:
  /// `buffers` holds the buffer of each of the kernel's arguments.
  /// With `keepsGuards`, a load skips what is unwanted even where that lies within its buffer.
  Emitter(tile::Builder &builder, mlir::ValueRange buffers, bool keepsGuards)
      : b(builder), buffers(buffers), keepsGuards(keepsGuards) {}

  mlir::Value emit(mlir::Value tensor, IndexRef index, const Site &site);

  /// The tile's bits. Those that come from a buffer through views and padding are untouched, even
  /// in a NaN.
  mlir::Value emitStored(mlir::Value tensor, IndexRef index, const Site &site);

  /// Supplies the tile of `tensor`, at whatever index it is asked for.
  void bind(mlir::Value tensor, mlir::Value tile) { bound[tensor] = tile; }

  std::optional<Address> addressOf(mlir::Value tensor) const;

  struct Coordinate {
    /// Tiles of i64, counted from the front, and of booleans.
    mlir::Value position, isOutside;
  };
  /// One of the `indices` of a gather or a scatter, on an axis of `size`. If it is outside, the run
  /// fails, unless the tile `mask` is false there.
  Coordinate emitCoordinate(mlir::Operation *op, mlir::Value indices, Expr size, IndexRef index,
                            const Site &site, mlir::Value mask = {});

  /// An emitter for the body of a loop.
  Emitter nested() const { return {b, buffers, keepsGuards}; }

private:
  mlir::Value compute(mlir::Value tensor, IndexRef index, const Site &site);

  mlir::Value load(const Address &address, IndexRef index, const Site &site);
  mlir::Value loadPacked(const Address &address, mlir::Type element, IndexRef index,
                         const Site &site);
  mlir::Value emitWithin(mlir::Value source, IndexRef index, IndexRef inside, const Site &site,
                         mlir::Value otherwise);
  mlir::Value emitOp(graph::MapOp op, IndexRef index, const Site &site);
  mlir::Value emitOp(graph::PadOp op, IndexRef index, const Site &site);
  mlir::Value emitOp(graph::ConcatOp op, IndexRef index, const Site &site);
  mlir::Value emitOp(graph::GatherOp op, IndexRef index, const Site &site);

  struct Known {
    Index index, guards;
    mlir::Value tile;
  };

  tile::Builder &b;
  mlir::ValueRange buffers;
  bool keepsGuards;
  llvm::DenseMap<mlir::Value, mlir::Value> bound;
  llvm::DenseMap<mlir::Value, llvm::SmallVector<Known, 1>> known;
};

/// The conditions under which `position` is in [0, size).
inline Index within(Expr position, Expr size) { return {position, size - 1 - position}; }

/// Every expression that evaluating `tensor` at `index` uses: offsets, masks and iotas. Tilings
/// read from them which axes are contiguous. An anchor adds none.
Index accessesOf(mlir::Value tensor, IndexRef index);

} // namespace corbel
