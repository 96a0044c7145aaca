// Picks workgroup shapes and tile sizes for a GPU. A work item is one tile and one workgroup.

#include "targets/gpu/Device.h"

#include "dialects/graph/Graph.h"

using namespace llvm;

namespace corbel::gpu {
namespace {

/// What moving an element costs, in multiply-adds: from local memory to a register, and from
/// global memory, through the caches, to local memory.
constexpr double localCost = 2, globalCost = 12;
/// A product's depth between barriers.
constexpr int64_t stagedDepth = 16;
/// Steps that each thread of a sweep should take before the threads combine their results.
constexpr int64_t sweepSteps = 4;
/// Steps that a thread takes on its own, in a scan or a merge, to repay finding where to start.
constexpr int64_t segmentSteps = 32;
/// The shortest slice of a product's depth that is worth a workgroup of its own.
constexpr int64_t minSplitDepth = 256;

/// The fewest threads, a power of two, that cover `count`, but no more than `most`.
int64_t threadsFor(int64_t count, int64_t most) {
  return std::min(int64_t(PowerOf2Ceil(count)), most);
}

class CostModel {
public:
  CostModel(const Device &device, const Workload &workload)
      : device(device), work(workload),
        elementBytes(std::max<int64_t>(bytesPerElement(work.element), 4)),
        batch(estimate(work.batch)), rows(estimate(work.rows)), columns(estimate(work.columns)),
        depth(estimate(work.depth)), width(threadsFor(columns, device.vectorWidth)) {}

  Schedule choose() const {
    int64_t vectors = divideUp(columns, width);
    switch (work.kind) {
    case Workload::Kind::Plain:
      return {.columns = device.waveSize, .threadColumns = device.waveSize};
    case Workload::Kind::Pointwise:
      return spread(threadsFor(vectors, device.maxThreads), rows);
    case Workload::Kind::Transpose:
      return transpose();
    case Workload::Kind::Stencil:
      // Neighbouring pixels in one workgroup find each other's taps in the cache.
      return spread(threadsFor(vectors, device.waveSize / 2), rows);
    case Workload::Kind::AlongRows:
      return spread(threadsFor(divideUp(vectors, sweepSteps), device.maxThreads), rows);
    case Workload::Kind::DownColumns:
      return spread(threadsFor(vectors, device.waveSize / 4), divideUp(rows, sweepSteps));
    case Workload::Kind::Lines:
      return lines();
    case Workload::Kind::Merge: {
      Schedule s = spread(1, divideUp(depth, segmentSteps));
      s.segment = segmentSteps;
      return s;
    }
    case Workload::Kind::Product:
      return split(rows == 1 ? matrixVector() : product());
    case Workload::Kind::Attention:
      return attention();
    case Workload::Kind::Recurrence:
      return spread(threadsFor(vectors, device.maxThreads), rows);
    }
    llvm_unreachable("unknown workload");
  }

private:
  /// A vector for each thread. Neighbours take neighbouring columns, so their accesses coalesce.
  Schedule spread(int64_t across, int64_t wantedDown) const {
    int64_t down = threadsFor(wantedDown, device.maxThreads / across);
    return {.rows = down, .columns = across * width, .threadRows = down, .threadColumns = across};
  }

  /// A line for each lane. A size that is not known may be any, so it counts as long.
  Schedule lines() const {
    Schedule s = spread(threadsFor(divideUp(columns, width), device.waveSize), rows);
    bool isLong = !work.depth.isConstant() || depth > 4 * segmentSteps;
    if (isLong && rows * columns < device.computeUnits * device.threadsToHideLatency)
      s.segment = segmentSteps;
    return s;
  }

  Schedule transpose() const {
    constexpr int64_t side = 32;
    Schedule s = spread(threadsFor(divideUp(columns, width), side / width), std::min(rows, side));
    s.rows = threadsFor(rows, side);
    return s;
  }

  /// One row, whose depth the rows of threads share out.
  Schedule matrixVector() const {
    Schedule s = spread(threadsFor(divideUp(columns, width), device.waveSize / 8),
                        divideUp(depth, stagedDepth));
    s.rows = 1;
    s.depth = s.threadRows * threadsFor(depth, stagedDepth);
    return s;
  }

  int64_t workgroups(const Schedule &s) const {
    return batch * divideUp(rows, s.rows) * divideUp(columns, s.columns);
  }

  /// The time for one step of depth. Large tiles save traffic; small ones fill the device.
  double productCost(const Schedule &s) const {
    int64_t threads = s.threadRows * s.threadColumns;
    int64_t ownRows = s.rows / s.threadRows, ownColumns = s.columns / s.threadColumns;
    double perThread = double(ownRows * ownColumns) + localCost * double(ownRows + ownColumns) +
                       globalCost * double(s.rows + s.columns) / double(threads);
    int64_t threadsPerUnit =
        divideUp(workgroups(s), device.computeUnits) * std::max(threads, device.waveSize);
    return perThread * double(std::max(threadsPerUnit, device.threadsToHideLatency));
  }

  Schedule product() const {
    Schedule best;
    double least = HUGE_VAL;
    int64_t step = std::max(threadsFor(depth, stagedDepth), device.vectorWidth);
    for (int64_t down = 2; down <= device.maxThreads; down *= 2)
      for (int64_t across = 1; down * across <= device.maxThreads; across *= 2)
        for (int64_t ownRows : {1, 2, 4, 8})
          for (int64_t ownColumns : {width, 2 * width}) {
            Schedule s{.rows = down * ownRows,
                       .columns = across * ownColumns,
                       .depth = step,
                       .threadRows = down,
                       .threadColumns = across};
            // Operands are staged in two buffers, in turn.
            int64_t staged =
                (s.rows * (step + device.vectorWidth) + step * s.columns) * elementBytes;
            if (2 * staged > device.localBytes ||
                ownRows * ownColumns * elementBytes > 4 * device.accumulators ||
                (s.columns == 1) != (columns == 1))
              continue;
            if (double cost = productCost(s); cost < least) {
              least = cost;
              best = s;
            }
          }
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

  /// The output's running sums are in local memory, and may take half of it; a quarter in f64,
  /// whose staged tiles are larger too.
  Schedule attention() const {
    constexpr int64_t side = 32;
    int64_t outputRow = int64_t(alignTo(estimate(work.width), side)) * elementBytes;
    int64_t queries =
        std::min(threadsFor(rows, side),
                 int64_t(bit_floor(uint64_t(device.localBytes * 2 / elementBytes / outputRow))));
    queries = std::max<int64_t>(std::min(queries, side * 4 / elementBytes), 2);
    return {.rows = queries,
            .columns = side,
            .depth = stagedDepth,
            .threadRows = std::min<int64_t>(queries, 8),
            .threadColumns = std::max<int64_t>(side / device.vectorWidth, 1)};
  }

  const Device &device;
  const Workload &work;
  int64_t elementBytes, batch, rows, columns, depth;
  /// Columns in a thread's vector.
  int64_t width;
};

} // namespace

Schedule Device::schedule(const Workload &workload) const {
  return CostModel(*this, workload).choose();
}

} // namespace corbel::gpu
