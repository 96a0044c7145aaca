// Picks tiles, workgroups and pipelines for products and attention.

#include "targets/gpu/DotCosts.h"

#include "dialects/graph/Graph.h"

#include <numeric>

using namespace llvm;

namespace corbel::gpu {
namespace {

/// What moving four bytes costs, in multiply-adds: from local memory to a register, and from
/// global memory, through the caches, to local memory.
constexpr double localCost = 2, globalCost = 12;
/// The depth of scalar multiply-adds between barriers.
constexpr int64_t stagedDepth = 16;
/// With asynchronous copies, enough steps in flight to cover the latency of memory.
constexpr int64_t maxStages = 4;
/// The shortest slice of a product's depth that is worth a workgroup of its own.
constexpr int64_t minSplitDepth = 256;
/// The most loads that a thread may have in flight, each with its address, for one step.
constexpr int64_t maxLoadsPerStep = 12;

/// A run-time number of rows, up to this, is taken as so many vectors.
constexpr int64_t maxVectorRows = 32;

/// Workgroups that run together then cover a patch of the result, and not a strip, so that most
/// find both operands in the cache.
constexpr int64_t bandRows = 8;

/// A whole cache line of f32. It is the same for every chip, so that their variants share weights.
constexpr int64_t panelColumns = 32;

class DotCosts {
public:
  DotCosts(const Device &device, const Workload &work)
      : device(device), work(work), instruction(device.instructionFor(work.lhs, work.rhs)),
        sumBytes(std::max<int64_t>(bytesPerElement(work.element), 4)), batch(estimate(work.batch)),
        rows(estimate(work.rows)), columns(estimate(work.columns)), depth(estimate(work.depth)) {
    // Sums of bytes that are themselves bytes have no instruction.
    if (work.element.getIntOrFloatBitWidth() != 32)
      instruction = nullptr;
    lanes = instruction ? instruction->lanes : LaneGrid();
    operandBytes = instruction ? bytesOf(instruction->lhs) : sumBytes;
  }

  Schedule product() const {
    // A decoder's batch is usually small, and rows that come together share weights in the cache.
    bool hasFewRows =
        rows == 1 || (work.rows.isSymbol() && work.rows.range().high <= maxVectorRows);
    Schedule s = split(hasFewRows ? matrixVector() : matrixMatrix());
    if (device.instructions && !s.panelColumns)
      s.panelColumns = threadsFor(columns, panelColumns);
    return s;
  }

  Schedule attention() const {
    // Each step combines a row's threads twice, which takes shuffles to be cheap.
    std::optional<Schedule> held = device.instructions ? attentionInRegisters() : std::nullopt;
    return held ? *held : attentionInScratch();
  }

private:
  /// One row, whose depth the rows of threads share out.
  Schedule matrixVector() const {
    int64_t width = threadsFor(columns, vectorWidthFor(device, work));
    int64_t across = threadsFor(divideUp(columns, width), device.waveSize / 8);
    int64_t down = threadsFor(divideUp(depth, stagedDepth), device.maxThreads / across);
    return {.columns = across * width,
            .depth = down * threadsFor(depth, stagedDepth),
            .threadRows = down,
            .threadColumns = across,
            .vectorWidth = width};
  }

  int64_t workgroups(const Schedule &s) const {
    return batch * divideUp(rows, s.rows) * divideUp(columns, s.columns);
  }

  /// The time for one step of depth. Large tiles save traffic; small ones fill the device.
  double productCost(const Schedule &s) const {
    int64_t threads = s.threadRows * s.threadColumns;
    double ownRows = double(s.rows) / double(s.threadRows);
    double ownColumns = double(s.columns) / double(s.threadColumns);
    double words = localCost * (ownRows / double(lanes.columns) + ownColumns / double(lanes.rows)) +
                   globalCost * double(s.rows + s.columns) / double(threads);
    double perThread = ownRows * ownColumns / (instruction ? instruction->speedup : 1) +
                       words * double(std::min<int64_t>(operandBytes, 4)) / 4;
    int64_t threadsPerUnit =
        divideUp(workgroups(s), device.computeUnits) * std::max(threads, device.waveSize);
    return perThread * double(std::max(threadsPerUnit, device.threadsToHideLatency));
  }

  int64_t stageBytes(const Schedule &s) const {
    return (s.rows + s.columns) * s.depth * operandBytes;
  }

  /// Half of what it may have, if that is more than any device offers, lets two share a unit.
  int64_t localBudget() const { return std::max<int64_t>(device.localBytes / 2, 32 << 10); }

  bool fits(const Schedule &s) const {
    int64_t threads = s.threadRows * s.threadColumns;
    // A depth that is not made of whole vectors is fetched in smaller parts.
    int64_t run = std::gcd(work.depthRun.divisor(), device.vectorWidth * 4 / operandBytes);
    return 2 * stageBytes(s) <= localBudget() &&
           s.rows * s.columns * sumBytes <= 4 * device.accumulators * threads &&
           (!device.instructions ||
            ((s.rows + s.columns) * s.depth <= maxLoadsPerStep * run * threads &&
             threads >= device.waveSize));
  }

  /// Calls `visit` with every arrangement of threads, and of the sums that each holds.
  void forShapes(function_ref<void(const Schedule &)> visit) const {
    bool hasWaves = lanes.size() > 1;
    int64_t width = threadsFor(columns, device.vectorWidth);
    int64_t leastRows = instruction ? instruction->ownRows : 1;
    int64_t leastColumns = hasWaves ? instruction->ownColumns : width;
    int64_t mostColumns = hasWaves ? 64 / lanes.columns : 2 * width;
    int64_t step = instruction
                       ? std::max(instruction->depthPerRead(), stagedDepth * 4 / operandBytes)
                       : std::max(threadsFor(depth, stagedDepth), device.vectorWidth);
    for (int64_t down = std::max<int64_t>(lanes.rows, 2); down <= device.maxThreads; down *= 2)
      for (int64_t across = lanes.columns; down * across <= device.maxThreads; across *= 2)
        for (int64_t ownRows = leastRows; ownRows <= (hasWaves ? 64 / lanes.rows : 8); ownRows *= 2)
          for (int64_t ownColumns = leastColumns; ownColumns <= mostColumns; ownColumns *= 2)
            if (hasWaves || (across * ownColumns == 1) == (columns == 1))
              visit({.rows = down * ownRows,
                     .columns = across * ownColumns,
                     .depth = step,
                     .threadRows = down,
                     .threadColumns = across});
  }

  Schedule matrixMatrix() const {
    // If none fits, the one that holds least in each thread will have to do, if the device has
    // the local memory for it.
    std::tuple<bool, bool, double> least = {true, true, HUGE_VAL};
    Schedule best;
    forShapes([&](const Schedule &s) {
      int64_t threads = s.threadRows * s.threadColumns;
      std::tuple cost = {2 * stageBytes(s) > device.localBytes, !fits(s),
                         fits(s) ? productCost(s) : double(s.rows + s.columns) / double(threads)};
      if (cost < least) {
        least = cost;
        best = s;
      }
    });
    if (instruction) {
      best.multipliesStored = true;
      best.panelColumns = 1;
      best.vectorWidth = std::max(instruction->ownColumns, vectorWidthFor(device, work));
      // A small tile's step is over too soon to pay for its barrier.
      Schedule deeper = best;
      deeper.depth *= 2;
      if (depth >= maxStages * deeper.depth && maxStages * stageBytes(deeper) <= localBudget() &&
          fits(deeper))
        best = deeper;
    }
    if (device.instructions && estimate(work.rows) > 2 * bandRows * best.rows)
      best.bandRows = bandRows;
    best.stages = device.copiesAsynchronously
                      ? std::clamp<int64_t>(localBudget() / stageBytes(best), 2, maxStages)
                      : 2;
    return best;
  }

  /// Splits the depth if even so most of the device would be idle.
  Schedule split(Schedule s) const {
    if (!work.batch.isConstant() || !work.rows.isConstant() || !work.depth.isConstant())
      return s;
    while (4 * s.depthSplits * workgroups(s) <= device.computeUnits &&
           depth % (2 * s.depthSplits) == 0 &&
           depth / (2 * s.depthSplits) >= std::max(minSplitDepth, 4 * s.depth))
      s.depthSplits *= 2;
    return s;
  }

  /// With a matrix instruction a wave has whole rows, so its weights need not leave its registers.
  std::optional<Schedule> attentionInRegisters() const {
    constexpr int64_t threadsAcross = 8, mostKeys = 64;
    bool hasWaves = lanes.size() > 1;
    int64_t across = hasWaves ? lanes.columns : threadsAcross;
    int64_t width = hasWaves ? instruction->ownColumns : device.vectorWidth;
    int64_t step = instruction ? instruction->depthPerRead() : stagedDepth;
    Schedule s{.depth = int64_t(alignTo(depth, step)),
               .threadColumns = across,
               .vectorWidth = width,
               .stages = 2,
               .multipliesStored = instruction != nullptr,
               .heldWidth = int64_t(alignTo(estimate(work.width), across * width))};
    int64_t leastKeys = std::max(step, across * width);
    int64_t leastRows = hasWaves ? instruction->ownRows : 1;
    int64_t mostRows = hasWaves ? 16 / lanes.rows : 4;
    int64_t leastDown = device.waveSize / across;

    auto fitsIn = [&](int64_t budget) {
      bool exchangesWeights = !hasWaves || instruction->repeatsLines;
      int64_t threads = s.threadRows * across;
      int64_t streamed =
          s.columns * ((s.depth + *s.heldWidth) * operandBytes + s.rows * work.maskBytes);
      int64_t fixed = s.rows * (s.depth + (exchangesWeights ? s.columns : 0)) * operandBytes;
      // Without asynchronous copies, the next step's operands wait in registers too.
      int64_t held = s.rows * (*s.heldWidth + s.columns) * sumBytes +
                     (device.copiesAsynchronously ? 0 : streamed);
      return fixed + s.stages * streamed <= budget && held <= 5 * device.accumulators * threads;
    };
    // Four waves share the keys. Fewer queries in a thread let more workgroups fill the device.
    for (int64_t budget : {localBudget(), device.localBytes})
      for (int64_t ownRows = mostRows; ownRows >= leastRows; ownRows /= 2)
        for (s.columns = std::max(threadsFor(columns, mostKeys), leastKeys); s.columns >= leastKeys;
             s.columns /= 2) {
          s.threadRows = std::max(threadsFor(divideUp(rows, ownRows), 4 * leastDown), leastDown);
          s.rows = s.threadRows * ownRows;
          bool isEnough = batch * divideUp(rows, s.rows) >= device.computeUnits;
          if ((ownRows == leastRows || (isEnough && s.rows < 2 * rows)) && fitsIn(budget))
            return s;
        }
    return std::nullopt;
  }

  /// The output's running sums are in local memory, and may take half of it; a quarter in f64,
  /// whose staged tiles are larger too.
  Schedule attentionInScratch() const {
    constexpr int64_t side = 32;
    int64_t outputRow = int64_t(alignTo(estimate(work.width), side)) * sumBytes;
    int64_t queries =
        std::min(threadsFor(rows, side),
                 int64_t(bit_floor(uint64_t(device.localBytes * 2 / sumBytes / outputRow))));
    queries = std::max<int64_t>(std::min(queries, side * 4 / sumBytes), 2);
    return {.rows = queries,
            .columns = side,
            .depth = stagedDepth,
            .threadRows = std::min<int64_t>(queries, 8),
            .threadColumns = std::max<int64_t>(side / device.vectorWidth, 1)};
  }

  const Device &device;
  const Workload &work;
  const MatrixInstruction *instruction;
  LaneGrid lanes;
  int64_t sumBytes, operandBytes, batch, rows, columns, depth;
};

} // namespace

Schedule scheduleProduct(const Device &device, const Workload &work) {
  return DotCosts(device, work).product();
}

Schedule scheduleAttention(const Device &device, const Workload &work) {
  return DotCosts(device, work).attention();
}

} // namespace corbel::gpu
