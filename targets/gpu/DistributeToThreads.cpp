// Distribution for a GPU, whose threads share a tile and exchange values through local memory.

#include "compiler/tiling/Distributor.h"
#include "targets/gpu/Passes.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numeric>

using namespace mlir;

namespace corbel::gpu {

#define GEN_PASS_DEF_DISTRIBUTETOTHREADS
#include "targets/gpu/Passes.h.inc"

std::array<int64_t, 2> workgroupShape(func::FuncOp kernel) {
  auto schedule = kernel->getAttrOfType<DictionaryAttr>(tile::scheduleAttribute);
  auto threads = schedule ? schedule.getAs<DenseI64ArrayAttr>("threads") : nullptr;
  return threads ? std::array{threads[0], threads[1]} : std::array<int64_t, 2>{1, 1};
}

namespace {

using tile::columnAxis;
using tile::rowAxis;
using tile::Values;

/// Threads whose values are combined between two barriers.
constexpr int64_t combineRadix = 8;

/// Reads a piece of a tile that any thread may ask for.
using Reader = std::function<Value(Cell)>;

class ThreadDistributor : public Distributor {
public:
  ThreadDistributor(func::FuncOp kernel, int64_t vectorWidth) : Distributor(kernel, vectorWidth) {
    hasDots = kernel.walk([](tile::DotOp) { return WalkResult::interrupt(); }).wasInterrupted();
    threads = workgroupShape(kernel);
    count = threads[rowAxis] * threads[columnAxis];
    id = b.declare(mlir::gpu::ThreadIdOp::create(b, mlir::gpu::Dimension::x), count);
    thread = {floorDiv(id, threads[columnAxis]), mod(id, threads[columnAxis])};
  }

private:
  void lowerDot(tile::DotOp op) override {
    if (op.getType().getDimSize(rowAxis) == 1)
      return lowerRowDot(op);
    int64_t depth = op.getRhs().getType().getDimSize(rowAxis), run = std::gcd(depth, vectorWidth);
    // A product's main loop stages into two buffers in turn. One step's stores then cannot meet the
    // previous step's loads, which saves a barrier.
    auto loop = dyn_cast<scf::ForOp>(op->getParentOp());
    bool alternates =
        loop && loop->getParentOp() == kernel && loop.getBody()->getOps<tile::BarrierOp>().empty();
    Expr turn = alternates ? mod(exprOf(loop.getInductionVar()), 2) : 0;
    // The padding puts the rows that neighbouring threads read in different banks.
    Reader lhs = share(op.getLhs(), run, turn), rhs = share(op.getRhs(), 0, turn);
    b.barrier();
    SmallVector<Cell> cells = cellsOf(op);
    Values sums;
    for (Cell cell : cells)
      sums.push_back(wholePiece(op.getAccumulator(), cell));
    for (int64_t k = 0; k < depth; ++k)
      for (auto [cell, sum] : llvm::zip(cells, sums)) {
        Value left = lhs({cell.row, k - k % run + Expr::lane(columnAxis, run)});
        if (isa<VectorType>(left.getType()))
          left = vector::ExtractOp::create(b, left, k % run);
        Value right = b.broadcast(rhs({k, cell.column}), cell.sizes());
        sum = b.multiplyAdd(b.broadcast(left, cell.sizes()), right, sum);
      }
    if (!alternates)
      b.barrier();
    for (auto [cell, sum] : llvm::zip(cells, sums))
      define(op, cell, sum);
  }

  void lowerRowDot(tile::DotOp op) {
    Type element = op.getType().getElementType();
    bool isFloat = isa<FloatType>(element);
    arith::AtomicRMWKind add = isFloat ? arith::AtomicRMWKind::addf : arith::AtomicRMWKind::addi;
    SmallVector<Cell> cells = cellsOf(op);
    Values sums;
    for (Cell cell : cells) {
      Value sum = b.number(0, element, cell.sizes());
      for (int64_t k = 0; k < op.getRhs().getType().getDimSize(rowAxis); k += threads[rowAxis]) {
        Value left = b.broadcast(piece(op.getLhs(), {0, k + thread[rowAxis]}), cell.sizes());
        sum = b.multiplyAdd(left, wholePiece(op.getRhs(), {k + thread[rowAxis], cell.column}), sum);
      }
      sums.push_back(sum);
    }
    combineThreads(add, rowAxis, sums);
    for (auto [cell, sum] : llvm::zip(cells, sums))
      define(op, cell,
             arith::getReductionOp(add, b, b.getLoc(), wholePiece(op.getAccumulator(), cell), sum));
  }

  /// A butterfly, after which every thread has the same result, summed in the same order.
  void combineThreads(arith::AtomicRMWKind kind, unsigned axis, Values &partial) override {
    if (threads[axis] == 1)
      return;
    tile::Sizes sizes = tile::sizesOf(partial[0]);
    int64_t width = sizes.empty() ? 1 : sizes[0];
    // Local memory cannot hold single bits.
    Type element = getElementTypeOrSelf(partial[0]),
         stored = element.isInteger(1) ? b.getI8Type() : element;
    Value slots = b.scratch(int64_t(partial.size()) * count * width, stored);
    auto slot = [&](size_t number, Expr owner) {
      return (int64_t(number) * count + owner) * width + Expr::lane(columnAxis, width);
    };
    int64_t first = axis == rowAxis ? threads[columnAxis] : 1, end = first * threads[axis];
    for (int64_t stride = first; stride < end; stride *= combineRadix) {
      int64_t radix = std::min(combineRadix, end / stride);
      for (auto [number, value] : llvm::enumerate(partial))
        b.store(stored == element ? value
                                  : arith::ExtUIOp::create(b, tile::typeOf(sizes, stored), value),
                slots, slot(number, id));
      b.barrier();
      Expr leader = id - stride * mod(floorDiv(id, stride), radix);
      for (auto [number, value] : llvm::enumerate(partial)) {
        Value total = b.load(slots, slot(number, leader), {}, sizes);
        for (int64_t i = 1; i < radix; ++i)
          total =
              arith::getReductionOp(kind, b, b.getLoc(), total,
                                    b.load(slots, slot(number, leader + i * stride), {}, sizes));
        value = stored == element ? total
                                  : arith::CmpIOp::create(b, arith::CmpIPredicate::ne, total,
                                                          b.numberLike(0, total));
      }
      b.barrier();
    }
  }

  /// Reads a transposed tile down its columns, so that both sides of the kernel coalesce.
  void anticipate(tile::LoadOp op) override {
    // PoCL miscompiles a barrier under a condition, as it would be in a piece of a concatenation.
    if (hasDots || op->getParentOp() != kernel || !isTransposed(op))
      return;
    // With an odd pitch, a column of the tile is spread over all banks.
    Reader staged = stage(op, rowAxis, 1, 1);
    b.barrier();
    for (Cell cell : cellsOf(op))
      define(op, cell, staged(cell));
    b.barrier();
  }

  /// Makes a dot's operand readable by every thread, after a barrier.
  Reader share(Value tile, int64_t padding, Expr turn) {
    auto load = tile.getDefiningOp<tile::LoadOp>();
    if (load && load.getBuffer().getDefiningOp<tile::ScratchOp>())
      return [this, tile](Cell cell) { return piece(tile, cell); };
    if (load && isTransposed(load))
      return stage(tile, rowAxis, 1, padding, turn);
    return stage(tile, columnAxis, std::gcd(tile::sizesOf(tile)[columnAxis], vectorWidth), padding,
                 turn);
  }

  /// Copies a tile to local memory. Neighbouring threads take neighbouring runs of `width` elements
  /// along `axis`. `turn` chooses among as many buffers as it has values.
  Reader stage(Value tile, unsigned axis, int64_t width, int64_t padding, Expr turn = 0) {
    tile::Sizes sizes = tile::sizesOf(tile);
    int64_t pitch = sizes[columnAxis] + padding;
    int64_t size = sizes[rowAxis] * pitch;
    Expr base = turn * size;
    // A transposed load is done with its buffer at once, so all those of one type share it.
    Value own, &buffer = hasDots ? own : transposeBuffers[tile.getType()];
    if (!buffer)
      buffer = b.scratch((turn.range().high + 1) * size, getElementTypeOrSelf(tile));
    int64_t runs = sizes[axis] / width, total = runs * sizes[1 - axis];
    for (int64_t first = 0; first < total; first += count) {
      // A thread with nothing left to copy reads something harmless, and stores nothing.
      Expr run = mod(first + id, total);
      Expr along = mod(run, runs) * width + Expr::lane(columnAxis, width),
           line = floorDiv(run, runs);
      Cell cell = axis == columnAxis ? Cell{line, along} : Cell{along, line};
      b.store(wholePiece(tile, cell), buffer, base + cell.row * pitch + cell.column,
              total - 1 - first - id);
    }
    return [this, buffer, base, pitch, known = DenseMap<Expr, Value>()](Cell cell) mutable {
      Expr offset = base + cell.row * pitch + cell.column;
      Value &value = known[offset];
      return value ? value : value = b.load(buffer, offset, {}, cell.sizes());
    };
  }

  bool hasDots = false;
  DenseMap<Type, Value> transposeBuffers;
  /// The threads in the workgroup, and this one's number.
  int64_t count = 1;
  Expr id;
};

struct DistributeToThreads : impl::DistributeToThreadsBase<DistributeToThreads> {
  using Base::Base;
  void runOnOperation() override { ThreadDistributor(getOperation(), vectorWidth).run(); }
};

} // namespace
} // namespace corbel::gpu
