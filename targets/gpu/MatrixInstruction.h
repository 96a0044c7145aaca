// An instruction by which a wave multiplies small matrices, described so that one lowering serves
// every vendor's.
//
// The lanes of a wave form a grid. In NVIDIA's m16n8k16 it is 8 × 4, and lane (r, c) supplies
//
//     2 words of each of 2 rows of the left matrix: its own rows r and r + 8,
//     2 words of one column of the right matrix:    column r,
//
// and receives 2 × 2 sums: its own rows, by columns 2c and 2c + 1. The lanes of one grid row
// together hold a line's whole depth. Which of them holds which part does not matter, so long as
// left and right agree; nor does it matter which rows and columns of a tile are called r and 2c.
// So sums can stay where the distributor deals them, and only the operands' addresses follow.
// AMD's instructions have this form when the two matrices change places, and a dot-product
// instruction has it with a grid of 1 × 1.

#pragma once

#include "mlir/IR/Types.h"

namespace corbel::gpu {

enum class Format : uint8_t { Other, F32, TF32, F16, BF16, E4M3, E5M2, E4M3FNUZ, E5M2FNUZ, U8, S8 };

Format formatOf(mlir::Type type);
int64_t bytesOf(Format format);

struct LaneGrid {
  int64_t rows = 1, columns = 1;
  /// Whether consecutive lanes go down a column, and not along a row.
  bool countsDown = false;

  int64_t size() const { return rows * columns; }
};

struct MatrixInstruction {
  Format lhs, rhs;
  /// The vendor's `Instructions` know what it means.
  llvm::StringRef intrinsic;
  LaneGrid lanes;
  /// The sums that a lane receives. `ownColumns * lanes.columns` is `lanes.rows`.
  int64_t ownRows = 1, ownColumns = 1;
  /// The 32-bit words that a lane supplies for each line.
  int64_t words = 1;
  /// Its multiply-adds in the time of one scalar one, on the same unit.
  double speedup = 1;
  /// Whether lane (r, c) receives columns c, c + lanes.columns, ..., and not neighbours.
  bool interleavesColumns = false;
  /// Whether every lane of a grid row supplies the line's whole depth.
  bool repeatsLines = false;
  /// Whether it reads the left bytes as signed, so that they have to be moved into that range.
  bool takesSignedBytes = false;

  int64_t elementsPerWord() const { return 4 / bytesOf(lhs); }
  /// A lane reads at least 16 bytes of a line at a time, which may feed several instructions.
  int64_t wordsPerRead() const { return std::max<int64_t>(words, 4); }
  int64_t depthPerRead() const {
    return wordsPerRead() * elementsPerWord() * (repeatsLines ? 1 : lanes.columns);
  }
};

} // namespace corbel::gpu
