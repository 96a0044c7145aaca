// Distribution for a CPU, whose one thread holds a whole tile in registers.

#include "compiler/tiling/Distributor.h"
#include "targets/cpu/NarrowProducts.h"
#include "targets/cpu/Passes.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numeric>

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
  Unroller(func::FuncOp kernel, int64_t lanes, const Machine &machine)
      : Distributor(kernel, lanes), machine(machine) {
    abreast = 8; // Two units, and a latency of four cycles. That is worth a few spills.
  }

private:
  /// Outer products, one for each element or group of elements along the depth.
  void lowerDot(tile::DotOp op) override {
    SmallVector<Cell> cells = cellsOf(op);
    std::optional<NarrowProducts> narrow;
    if (op.getLhsFormat())
      narrow.emplace(b, machine, op, widthOf(op));
    Values sums;
    for (Cell cell : cells) {
      Value before = wholePiece(op.getAccumulator(), cell);
      sums.push_back(narrow ? narrow->start(before) : before);
    }

    VectorType rhs = op.getRhs().getType();
    int64_t group = narrow ? 32 / rhs.getElementTypeBitWidth() : 1,
            steps = rhs.getDimSize(rowAxis) / group,
            run = narrow && !narrow->picksLanes() ? 1 : std::gcd(steps, machine.leftLanes());
    for (int64_t step : llvm::seq(steps))
      for (int64_t pass : llvm::seq(narrow ? narrow->passes() : 1))
        for (size_t i : visitingOrder(op, /*holdsLeft=*/run > 1)) {
          Value right = rightOperand(op, cells[i], step, group);
          Value left = b.broadcast(leftOperand(op, cells[i], step, group, run), cells[i].sizes());
          sums[i] = narrow ? narrow->accumulate(pass, left, right, sums[i])
                           : b.multiplyAdd(left, right, sums[i]);
        }
    for (auto [cell, sum] : llvm::zip(cells, sums))
      define(op, cell, narrow ? narrow->finish(sum, wholePiece(op.getAccumulator(), cell)) : sum);
  }

  /// One side of an outer product stays in registers, and the other passes through a single one.
  SmallVector<size_t> visitingOrder(tile::DotOp op, bool holdsLeft) const {
    size_t count = cellsOf(op).size(), rows = op.getType().getDimSize(rowAxis);
    return llvm::map_to_vector(llvm::seq(count), [&](size_t i) {
      return holdsLeft ? i % rows * (count / rows) + i / rows : i;
    });
  }

  /// An element, or a group as one word. Those of `run` steps are loaded together.
  Value leftOperand(tile::DotOp op, Cell cell, int64_t step, int64_t group, int64_t run) {
    int64_t lane = step % run;
    Value loaded = wholePiece(
        op.getLhs(), {cell.row, (step - lane) * group + Expr::lane(columnAxis, run * group)});
    if (run == 1)
      return group == 1 ? loaded : LLVM::BitcastOp::create(b, b.getI32Type(), loaded);
    return vector::ExtractOp::create(
        b, group == 1 ? loaded : reinterpret(b, loaded, b.getI32Type()), lane);
  }

  /// It runs down a group and then across, as its panel is stored.
  Value rightOperand(tile::DotOp op, Cell cell, int64_t step, int64_t group) {
    Expr lane = Expr::lane(columnAxis, widthOf(op)),
         element = Expr::lane(columnAxis, group * widthOf(op));
    return wholePiece(op.getRhs(), {step * group + mod(element, group),
                                    cell.column - lane + floorDiv(element, group)});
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

  const Machine &machine;
};

struct UnrollTiles : impl::UnrollTilesBase<UnrollTiles> {
  using Base::Base;
  void runOnOperation() override {
    std::optional<Machine> machine = findMachine(instructions);
    if (!machine) {
      getOperation().emitError("there is no CPU target called ") << instructions;
      return signalPassFailure();
    }
    Unroller(getOperation(), lanes, *machine).run();
  }
};

} // namespace
} // namespace corbel::cpu
