// Distribution for a CPU, whose one thread holds a whole tile in registers.

#include "compiler/tiling/Distributor.h"
#include "targets/cpu/ByteProducts.h"
#include "targets/cpu/Passes.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace corbel::cpu {

#define GEN_PASS_DEF_UNROLLTILES
#include "targets/cpu/Passes.h.inc"

namespace {

using tile::columnAxis;
using tile::rowAxis;
using tile::Values;

class Unroller : public Distributor {
public:
  Unroller(func::FuncOp kernel, int64_t lanes, int64_t registerLanes, bool hasVNNI)
      : Distributor(kernel, lanes), bytes(b, registerLanes, hasVNNI) {}

private:
  /// Outer products, in the order that needs the fewest registers.
  void lowerDot(tile::DotOp op) override {
    SmallVector<Cell> cells = cellsOf(op);
    Values sums;
    for (Cell cell : cells)
      sums.push_back(wholePiece(op.getAccumulator(), cell));
    int64_t depth = op.getRhs().getType().getDimSize(rowAxis);
    if (op.getRhs().getType().getElementType() != op.getType().getElementType())
      for (int64_t k = 0; k < depth; k += ByteProducts::group)
        addByteProducts(op, k, cells, sums);
    else
      for (int64_t k = 0; k < depth; ++k)
        addProducts(op, k, cells, sums);
    for (auto [cell, sum] : llvm::zip(cells, sums))
      define(op, cell, sum);
  }

  void addProducts(tile::DotOp op, int64_t k, ArrayRef<Cell> cells, Values &sums) {
    for (auto [cell, sum] : llvm::zip(cells, sums)) {
      Value right = wholePiece(op.getRhs(), {k, cell.column});
      sum = b.multiplyAdd(b.broadcast(piece(op.getLhs(), {cell.row, k}), cell.sizes()), right, sum);
    }
  }

  /// A piece of the right side runs down a group and then across, as its panel is stored.
  void addByteProducts(tile::DotOp op, int64_t k, ArrayRef<Cell> cells, Values &sums) {
    constexpr int64_t group = ByteProducts::group;
    Expr lane = Expr::lane(columnAxis, widthOf(op)),
         byte = Expr::lane(columnAxis, group * widthOf(op));
    for (int64_t pass : llvm::seq(bytes.passes()))
      for (auto [cell, sum] : llvm::zip(cells, sums)) {
        Value right = wholePiece(
            op.getRhs(), {k + mod(byte, group), cell.column - lane + floorDiv(byte, group)});
        Value left = wholePiece(op.getLhs(), {cell.row, k + Expr::lane(columnAxis, group)});
        sum = bytes.accumulate(pass, left, right, sum);
      }
  }

  /// Loads squares of a transposed tile down their columns, and turns them in registers.
  void anticipate(tile::LoadOp op) override {
    tile::Sizes sizes = tile::sizesOf(op);
    int64_t side = widthOf(op);
    if (side == 1 || sizes[rowAxis] % side != 0 || !isTransposed(op))
      return;
    Expr lane = Expr::lane(columnAxis, side);
    for (int64_t top = 0; top < sizes[rowAxis]; top += side)
      for (int64_t left = 0; left < sizes[columnAxis]; left += side) {
        Values square;
        for (int64_t i = 0; i < side; ++i)
          square.push_back(wholePiece(op, {top + lane, left + i}));
        transpose(square);
        for (int64_t i = 0; i < side; ++i)
          define(op, {top + i, left + lane}, square[i]);
      }
  }

  /// Swaps the off-diagonal quarters of ever smaller squares.
  void transpose(Values &square) {
    auto side = int64_t(square.size());
    for (int64_t half = side / 2; half > 0; half /= 2) {
      SmallVector<int64_t> upper, lower;
      for (int64_t j = 0; j < side; ++j) {
        upper.push_back((j & half) != 0 ? side + j - half : j);
        lower.push_back(upper.back() + half);
      }
      for (int64_t i = 0; i < side; ++i)
        if ((i & half) == 0) {
          Value first = square[i], second = square[i + half];
          square[i] = vector::ShuffleOp::create(b, first, second, upper);
          square[i + half] = vector::ShuffleOp::create(b, first, second, lower);
        }
    }
  }

  ByteProducts bytes;
};

struct UnrollTiles : impl::UnrollTilesBase<UnrollTiles> {
  using Base::Base;
  void runOnOperation() override { Unroller(getOperation(), lanes, registerLanes, hasVNNI).run(); }
};

} // namespace
} // namespace corbel::cpu
