// Kernels that run as the stages of one. A work item takes a band of lines through all of them, and
// what one stage passes to the next stays in scratch.
//
// Expand → depthwise → project on an image of 56 × 56 has 56 lines, each of 56 rows for the
// products. With bands of 2, the third item computes
//
//     expand     lines 3 to 6, or only 5 and 6 if its worker has just run the second item
//     depthwise  lines 4 and 5
//     project    lines 4 and 5

#pragma once

#include "compiler/fusion/KernelParts.h"
#include "dialects/graph/Graph.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace corbel {

/// On a kernel that calls its stages: the lines in a band.
constexpr llvm::StringLiteral bandAttribute = "tile.band";

/// A kernel that can compute any run of its rows. Those are a product's rows, a transform's blocks,
/// and otherwise all axes but the last two.
struct Stage {
  mlir::func::CallOp call;
  mlir::func::FuncOp kernel;
  Expr rows;
  int64_t likelyRows;
  /// Set where the stage reads the previous one's result through a stencil.
  std::optional<Slide> slide;
  /// The elements of its result in a row, if each row is stored in one piece.
  std::optional<int64_t> rowElements;
  /// For a product, the bytes of its right side, which every band reads.
  int64_t weightBytes = 0;
};

class Chain {
public:
  /// Adds a call that reads the last stage's result, which nothing else may need. False if it
  /// cannot be the next stage.
  bool append(mlir::func::CallOp call, mlir::func::FuncOp kernel);

  /// The position of the one stage that slides, or 0. The stages before it count its input's lines.
  size_t pivot() const;
  /// The lines into which this stage is cut, and its rows in each.
  Expr lines(size_t stage) const;
  int64_t rowsInLine(size_t stage) const;
  /// The most lines of this stage that a band needs.
  int64_t reach(size_t stage, int64_t band) const;

  llvm::SmallVector<Stage> stages;
};

} // namespace corbel
