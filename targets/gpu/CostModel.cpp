// Picks workgroup shapes and tile sizes for a GPU. A work item is one tile and one workgroup.

#include "targets/gpu/DotCosts.h"

#include <numeric>

using namespace llvm;

namespace corbel::gpu {
namespace {

/// Steps that each thread of a sweep should take before the threads combine their results.
constexpr int64_t sweepSteps = 4;
/// Steps that a thread takes on its own, in a scan or a merge, to repay finding where to start.
constexpr int64_t segmentSteps = 32;
/// The most elements in a vector: 16 bytes of 16-bit floats.
constexpr int64_t maxLanes = 8;

class CostModel {
public:
  CostModel(const Device &device, const Workload &workload)
      : device(device), work(workload), rows(estimate(work.rows)), columns(estimate(work.columns)),
        depth(estimate(work.depth)), width(threadsFor(columns, widestVector())) {}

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
    case Workload::Kind::BlockProduct:
      return scheduleProduct(device, work);
    case Workload::Kind::Attention:
      return scheduleAttention(device, work);
    case Workload::Kind::Recurrence:
      return spread(threadsFor(vectors, device.maxThreads), rows);
    }
    llvm_unreachable("unknown workload");
  }

private:
  int64_t widestVector() const {
    using enum Workload::Kind;
    bool streams = work.kind == Pointwise || work.kind == Stencil || work.kind == AlongRows;
    // Vectors that are not aligned fall apart into scalars, which must then be neighbours' to
    // coalesce.
    bool aligns = device.instructions && work.batch * work.rows != 1;
    return std::gcd(streams ? vectorWidthFor(device, work) : device.vectorWidth,
                    aligns ? work.columns.divisor() : 0);
  }

  /// A vector for each thread. Neighbours take neighbouring columns, so their accesses coalesce.
  Schedule spread(int64_t across, int64_t wantedDown) const {
    int64_t down = threadsFor(wantedDown, device.maxThreads / across);
    Schedule s{
        .rows = down, .columns = across * width, .threadRows = down, .threadColumns = across};
    if (width > device.vectorWidth)
      s.vectorWidth = width;
    return s;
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

  const Device &device;
  const Workload &work;
  int64_t rows, columns, depth;
  /// Columns in a thread's vector.
  int64_t width;
};

} // namespace

int64_t vectorWidthFor(const Device &device, const Workload &work) {
  return std::min(device.vectorWidth * 4 / work.streamedBytes, maxLanes);
}

Schedule scheduleFor(const Device &device, const Workload &workload) {
  return CostModel(device, workload).choose();
}

std::vector<Schedule> DeviceTarget::alternatives(const Workload &workload) const {
  std::vector<Schedule> others;
  auto vary = [&](int64_t Device::*field, int64_t value) {
    Device other = device;
    other.*field = value;
    others.push_back(scheduleFor(other, workload));
  };
  for (int64_t threads = device.maxThreads / 2; threads >= 2 * device.waveSize; threads /= 2)
    vary(&Device::maxThreads, threads);
  for (int64_t units : {divideUp(device.computeUnits, 4), device.computeUnits * 4})
    vary(&Device::computeUnits, units);
  return others;
}

} // namespace corbel::gpu
