// Where the elements of a tile lie in local memory, so that no two threads want one bank at once.
//
// The tile is stored as lines. Lanes that read together take the same place in different lines, so
// those lines are made neighbours, and each is rotated by another number of units. With lines of
// 64 bytes and units of 16, eight lanes that want unit 0 find it in eight different banks:
//
//     bytes         0  16  32  48  64  80  96 112
//     lines 0, 1:  [0]  1   2   3  [0]  1   2   3
//     lines 2, 3:   3  [0]  1   2   3  [0]  1   2      and so on.
//
// A rotation does what the usual exclusive-or does, and is an `Expr`, which simplifies.

#pragma once

#include "compiler/tiling/Distributor.h"

namespace corbel::gpu {

/// Each of `threads` owns `width` neighbouring lines, and they read `group` of them each at a time.
struct LineOrder {
  int64_t threads = 1, width = 1, group = 1;

  Expr slotOf(Expr line) const;
  Expr lineAt(Expr slot) const;
};

struct SharedTile {
  mlir::Value buffer;
  /// The axis along which a line runs.
  unsigned axis = tile::columnAxis;
  /// A single line stands for all of the tile's.
  int64_t lines = 0, length = 0;
  LineOrder order;
  /// The elements of a line that are read together. Zero leaves lines unrotated.
  int64_t unit = 0;
  /// Which of the buffer's copies of the tile this is.
  Expr turn = 0;

  int64_t elementBytes() const;
  Expr offset(Cell cell) const;
  /// The cell at a position of the line that is stored as the `slot`th.
  Cell cellAt(Expr slot, Expr position) const;
};

} // namespace corbel::gpu
