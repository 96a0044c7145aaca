// Arranges a workgroup's threads, and lets them combine and transpose what they hold.

#include "compiler/TargetPass.h"
#include "targets/gpu/Passes.h"
#include "targets/gpu/ThreadDistributor.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace corbel::gpu {

#define GEN_PASS_DEF_DISTRIBUTETOTHREADS
#include "targets/gpu/Passes.h.inc"

using tile::columnAxis;
using tile::rowAxis;
using tile::Values;

/// Threads whose values are combined between two barriers.
constexpr int64_t combineRadix = 8;

template <typename T> static T scheduled(func::FuncOp kernel, StringRef field) {
  auto schedule = kernel->getAttrOfType<DictionaryAttr>(tile::scheduleAttribute);
  return schedule ? schedule.getAs<T>(field) : T();
}

static int64_t scheduledOr(func::FuncOp kernel, StringRef field, int64_t otherwise) {
  auto number = scheduled<IntegerAttr>(kernel, field);
  return number ? number.getInt() : otherwise;
}

std::array<int64_t, 2> workgroupShape(func::FuncOp kernel) {
  auto threads = scheduled<DenseI64ArrayAttr>(kernel, "threads");
  return threads ? std::array{threads[0], threads[1]} : std::array<int64_t, 2>{1, 1};
}

ThreadDistributor::ThreadDistributor(func::FuncOp kernel, const Device &device)
    : Distributor(kernel, scheduledOr(kernel, "vector", device.vectorWidth)), device(device),
      stages(scheduledOr(kernel, "stages", 1)) {
  kernel.walk([&](tile::DotOp dot) {
    hasDots = true;
    if (!dot.getLhsFormat())
      return;
    instruction =
        device.instructionFor(dot.getLhsFormatAttr().getValue(), dot.getRhsFormatAttr().getValue());
    lanes = instruction->lanes;
    // Columns can be dealt in any order only where each is a line of its own in local memory.
    if (lanes.size() > 1 && contiguousAxis(dot.getRhs()) == columnAxis)
      vectorWidth = instruction->ownColumns;
  });
  threads = workgroupShape(kernel);
  count = threads[rowAxis] * threads[columnAxis];
  id = b.declare(mlir::gpu::ThreadIdOp::create(b, mlir::gpu::Dimension::x), count);

  if (lanes.countsDown)
    lane = {mod(id, lanes.rows), mod(floorDiv(id, lanes.rows), lanes.columns)};
  else
    lane = {mod(floorDiv(id, lanes.columns), lanes.rows), mod(id, lanes.columns)};
  int64_t wavesAcross = threads[columnAxis] / lanes.columns;
  Expr number = floorDiv(id, lanes.size());
  wave = {floorDiv(number, wavesAcross), mod(number, wavesAcross)};
  thread = {wave[rowAxis] * lanes.rows + lane[rowAxis],
            wave[columnAxis] * lanes.columns + lane[columnAxis]};
}

/// A butterfly, after which every thread has the same result, summed in the same order.
void ThreadDistributor::combineThreads(arith::AtomicRMWKind kind, unsigned axis, Values &partial) {
  // The threads whose numbers differ by multiples of `first`, below `end`.
  auto combine = [&](int64_t first, int64_t end) {
    for (; device.instructions && first < std::min(end, device.waveSize); first *= 2)
      for (Value &value : partial)
        value = arith::getReductionOp(kind, b, b.getLoc(), value, exchange(value, first));
    if (first < end)
      combineInLocalMemory(kind, first, end, partial);
  };
  int64_t along = axis == rowAxis ? lanes.rows : lanes.columns;
  if (lanes.countsDown == (axis == rowAxis))
    combine(1, along);
  else
    combine(lanes.size() / along, lanes.size());
  int64_t rowOfWaves = lanes.rows * threads[columnAxis];
  if (axis == columnAxis)
    combine(lanes.size(), rowOfWaves);
  else
    combine(rowOfWaves, count);
}

Value ThreadDistributor::exchange(Value value, int64_t distance) {
  Values elements = elementsOf(b, value);
  for (Value &element : elements) {
    Type type = element.getType();
    int64_t bits = type.getIntOrFloatBitWidth();
    Type words = tile::typeOf(bits > 32 ? tile::Sizes{2} : tile::Sizes(), b.getI32Type());
    Values parts = elementsOf(b, bits < 32 ? arith::ExtUIOp::create(b, words, element)
                                           : reinterpret(b, element, words));
    for (Value &word : parts)
      word = device.instructions->exchange(b, word, distance, count);
    element = bits < 32 ? arith::TruncIOp::create(b, type, parts[0]) : reinterpret(b, parts, type);
  }
  return vectorOf(b, elements);
}

void ThreadDistributor::combineInLocalMemory(arith::AtomicRMWKind kind, int64_t first, int64_t end,
                                             Values &partial) {
  tile::Sizes sizes = tile::sizesOf(partial[0]);
  int64_t width = sizes.empty() ? 1 : sizes[0];
  // Local memory cannot hold single bits.
  Type element = getElementTypeOrSelf(partial[0]),
       stored = element.isInteger(1) ? b.getI8Type() : element;
  Value slots = b.scratch(int64_t(partial.size()) * count * width, stored);
  auto slot = [&](size_t number, Expr owner) {
    return (int64_t(number) * count + owner) * width + Expr::lane(columnAxis, width);
  };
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
        total = arith::getReductionOp(kind, b, b.getLoc(), total,
                                      b.load(slots, slot(number, leader + i * stride), {}, sizes));
      value = stored == element ? total
                                : arith::CmpIOp::create(b, arith::CmpIPredicate::ne, total,
                                                        b.numberLike(0, total));
    }
    b.barrier();
  }
}

void ThreadDistributor::anticipate(tile::LoadOp op) {
  auto readFrom = [&](const SharedTile &shared) {
    for (Cell cell : cellsOf(op))
      define(op, cell, b.load(shared.buffer, shared.offset(cell), {}, cell.sizes()));
  };
  if (auto staged = sideLoads.find(op); staged != sideLoads.end())
    return readFrom(staged->second.shared);

  // A transposed tile is read down its columns, so that both sides of the kernel coalesce.
  // PoCL miscompiles a barrier under a condition, as it would be in a piece of a concatenation.
  if (hasDots || op->getParentOp() != kernel || !isTransposed(op))
    return;
  tile::Sizes sizes = tile::sizesOf(op);
  // A transposed load is done with its buffer at once, so all those of one type share it.
  Value &buffer = transposeBuffers[op.getType()];
  if (!buffer)
    buffer = b.scratch(sizes[rowAxis] * sizes[columnAxis], getElementTypeOrSelf(op.getType()));
  SharedTile shared{buffer, rowAxis, sizes[columnAxis], sizes[rowAxis], {}, 1};
  finish(fetch({.tile = op, .shared = shared}, 0));
  b.barrier();
  readFrom(shared);
  b.barrier();
}

namespace {

struct DistributeToThreads : TargetPass<impl::DistributeToThreadsBase<DistributeToThreads>> {
  using TargetPass::TargetPass;

  void runFor(const Target &target) override {
    const Device *device = deviceOf(target, getOperation());
    if (!device)
      return signalPassFailure();
    ThreadDistributor(getOperation(), *device).run();
  }
};

} // namespace
} // namespace corbel::gpu
