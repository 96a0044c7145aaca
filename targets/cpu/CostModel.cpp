// Picks tile and block sizes for a CPU.

#include "targets/cpu/Machine.h"

#include "dialects/graph/Graph.h"
#include "dialects/tile/Tile.h"

using namespace llvm;

namespace corbel::cpu {

namespace {

/// Elements in a work item of a kernel that is bound by memory: about a microsecond of work.
constexpr int64_t itemElements = 4096;

/// Recent x86 cores start two multiply-adds and two loads a cycle, and the former take four.
constexpr double multipliesPerCycle = 2, loadsPerCycle = 2, multiplyLatency = 4;
/// Breaks ties between tiles: a load is not quite free, and the right side's come from further
/// away.
constexpr double loadPenalty = 0.05, rightSidePenalty = 0.08;
/// A longer elementwise chain takes long to compile, and is unrolled less.
constexpr int64_t longChain = 96;
/// Each row of a tile may need an address register of its own.
constexpr int64_t maxTileRows = 8;
/// Independent chains of scalar steps that hide each other's latency, and still fit in registers.
constexpr int64_t scalarChains = 4;
/// Steps of depth between loop branches.
constexpr int64_t depthUnroll = 4;
/// A band's rows are read once for each block of columns, and should come from the last cache.
constexpr int64_t bandBytes = 4 << 20;

class CostModel {
public:
  CostModel(const Machine &machine, const Workload &workload)
      : machine(machine), work(workload),
        elementBytes(std::max<int64_t>(bytesPerElement(work.element), 4)),
        lanes(machine.vectorBytes / elementBytes), rows(estimate(work.rows)),
        columns(estimate(work.columns)), depth(estimate(work.depth)) {}

  Schedule choose() const {
    switch (work.kind) {
    case Workload::Kind::Plain:
      return {.blockColumns = itemElements};
    case Workload::Kind::Pointwise:
      return blocked(1, vectors(work.elementwiseCost > longChain ? 2 : 4));
    case Workload::Kind::Transpose:
      return transpose();
    case Workload::Kind::Stencil:
      return stencil();
    case Workload::Kind::AlongRows:
      return {.columns = vectors(4), .blockRows = divideUp(itemElements, columns)};
    case Workload::Kind::DownColumns:
      return {.columns = vectors(4), .blockColumns = divideUp(itemElements, rows * vectors(4))};
    case Workload::Kind::Lines:
      return lines();
    case Workload::Kind::Merge:
      // The last merge has a segment for each chain.
      return {.rows = scalarChains, .segment = std::max<int64_t>(columns / scalarChains, 32)};
    case Workload::Kind::Product:
      return product();
    case Workload::Kind::BlockProduct:
      return blockProduct();
    case Workload::Kind::Attention:
      return attention();
    case Workload::Kind::Recurrence:
      return recurrence();
    }
    llvm_unreachable("unknown workload");
  }

private:
  /// The columns of up to `count` vectors.
  int64_t vectors(int64_t count) const {
    return work.columns == 1 ? 1 : std::min(count, divideUp(columns, lanes)) * lanes;
  }

  /// Work items of whole rows if those are short, and else of a part of a row.
  Schedule blocked(int64_t tileRows, int64_t tileColumns) const {
    int64_t tiles = divideUp(itemElements, tileRows * tileColumns);
    int64_t across = divideUp(columns, tileColumns);
    if (!work.columns.isConstant() || across > 2 * tiles)
      return {.rows = tileRows, .columns = tileColumns, .blockColumns = tiles};
    return {.rows = tileRows,
            .columns = tileColumns,
            .blockRows = divideUp(tiles, across),
            .blockColumns = across};
  }

  /// Cutting lines costs a second pass over them, which only threads that would be idle repay.
  Schedule lines() const {
    constexpr int64_t longLine = 1 << 17, fewLines = 16;
    Schedule s = blocked(work.columns == 1 ? std::min(rows, scalarChains) : 1, vectors(4));
    // An item keeps a few tiles of a row together, which then streams from memory.
    s.blockColumns =
        std::max(divideUp(s.blockColumns, depth), std::min<int64_t>(s.blockColumns, 4));
    s.blockRows = divideUp(s.blockRows, depth);
    if (depth >= longLine && rows * divideUp(columns, s.columns) < fewLines)
      s.segment = itemElements + lanes; // Not a power of two, whose lines would share cache sets.
    return s;
  }

  Schedule transpose() const {
    constexpr int64_t side = 64;
    return {.rows = std::min(rows, lanes),
            .columns = vectors(1),
            .blockRows = side / lanes,
            .blockColumns = side / lanes};
  }

  /// A work item is a whole row of the image. A tile is enough pixels to hide the multiply-add's
  /// latency; more only spread its edge tests.
  Schedule stencil() const {
    constexpr int64_t accumulators = 8, widestRow = 512;
    int64_t count = tile::cacheLine / std::max<int64_t>(machine.vectorBytes, 32),
            most = accumulators / count;
    int64_t pixels = divideUp(rows, divideUp(rows, most));
    return {.rows = pixels,
            .columns = vectors(count),
            .blockRows =
                divideUp(work.rows.isConstant() ? std::min(rows, widestRow) : widestRow, pixels),
            .blockColumns = divideUp(columns, vectors(count))};
  }

  /// The tile of accumulators that takes the fewest cycles over `height` × `width` results.
  Schedule registerTile(int64_t height, int64_t width) const {
    Schedule best;
    double fewest = HUGE_VAL;
    for (int64_t count = 1; count <= divideUp(width, lanes); ++count) {
      int64_t most = std::min(machine.rowsThatFit(count, work), maxTileRows);
      if (most == 0)
        break;
      int64_t tiles = divideUp(height, most);
      double mean = double(height) / double(tiles), loads = (mean + double(count)) / loadsPerCycle;
      double step = std::max({mean * double(count) / multipliesPerCycle, loads, multiplyLatency});
      step += loadPenalty * loads + rightSidePenalty * double(count);
      // A ragged edge sends the results through scratch.
      if (width % (count * lanes) != 0)
        step += 2 * mean * double(count) / double(depth);
      if (double cycles = step * double(tiles * divideUp(width, count * lanes)); cycles < fewest) {
        fewest = cycles;
        best = {.rows = divideUp(height, tiles), .columns = count * lanes, .depth = depthUnroll};
      }
    }
    return best;
  }

  Schedule product() const {
    Schedule s = registerTile(rows, columns);
    s.depthGroup = machine.depthGroup(work);
    s.multipliesStored = s.depthGroup > 1;
    if (s.multipliesStored)
      s.depth = std::max(s.depthGroup * machine.leftLanes(), depthUnroll);
    int64_t lineBytes = depth * elementBytes / s.depthGroup;
    // A block of weights and the prefetched next one share the cache with the rows that stream by.
    int64_t panels = divideUp(columns, s.columns);
    int64_t fitting = std::max<int64_t>(machine.cacheBytes / 4 / (s.columns * lineBytes), 1);
    // With few rows, threads have only the columns to share.
    constexpr int64_t fewestItems = 16;
    int64_t blocks = std::max(divideUp(panels, fitting),
                              divideUp(fewestItems, divideUp(rows, s.rows) * estimate(work.batch)));
    s.blockColumns = divideUp(panels, blocks);
    int64_t band = std::max<int64_t>(bandBytes / (s.rows * lineBytes), 1);
    if (blocks > 1 && isLessEqual(work.rows, band * s.rows) != Answer::Yes)
      s.bandRows = band;
    return s;
  }

  /// Integer and float sums both take registers. A band's bytes are read again for each panel.
  Schedule blockProduct() const {
    constexpr int64_t fewestRows = 24, mostRows = 64;
    int64_t tileRows = machine.vectorRegisters > 16 ? 6 : 4;
    int64_t fitting = machine.cacheBytes / 2 / (depth * bytesPerElement(work.lhs));
    Schedule s{.rows = tileRows,
               .columns = 2 * lanes,
               .depth = work.depthRun.offset(),
               .blockRows = divideUp(std::clamp(fitting, fewestRows, mostRows), tileRows)};
    s.depthGroup = machine.depthGroup(work);
    s.multipliesStored = s.depthGroup > 1;
    return s;
  }

  Schedule attention() const {
    // Queries are enough to repay copying the keys, which are few enough to stay near the core.
    constexpr int64_t blockQueries = 132, blockKeys = 128;
    Schedule s =
        registerTile(rows, int64_t(PowerOf2Ceil(std::min(estimate(work.width), blockKeys))));
    s.blockRows =
        divideUp(work.rows.isConstant() ? std::min(rows, blockQueries) : blockQueries, s.rows);
    s.blockColumns =
        divideUp(work.columns.isConstant() ? std::min(columns, blockKeys) : blockKeys, s.columns);
    return s;
  }

  /// Every step reads all the weights, so a work item takes as many rows as share them in
  /// registers.
  Schedule recurrence() const {
    if (work.depth == 1)
      return {.columns = vectors(4)};
    return registerTile(rows, std::min<int64_t>(PowerOf2Ceil(columns), 8 * lanes));
  }

  const Machine &machine;
  const Workload &work;
  int64_t elementBytes, lanes, rows, columns, depth;
};

} // namespace

Schedule Machine::schedule(const Workload &workload) const {
  return CostModel(*this, workload).choose();
}

/// Those for other caches, and tiles of the next sizes.
std::vector<Schedule> Machine::alternatives(const Workload &workload) const {
  using enum Workload::Kind;
  std::vector<Schedule> others;
  for (int64_t bytes : {cacheBytes / 8, cacheBytes / 2, cacheBytes * 2, cacheBytes * 4}) {
    Machine other = *this;
    other.cacheBytes = bytes;
    others.push_back(other.schedule(workload));
  }
  Schedule usual = schedule(workload);
  auto vary = [&](int64_t Schedule::*field, int64_t value) {
    if (value > 0)
      others.emplace_back(usual).*field = value;
  };
  if (is_contained({Product, Attention, Stencil}, workload.kind))
    vary(&Schedule::rows, usual.rows - 1);
  if (workload.kind == Attention) {
    vary(&Schedule::blockRows, usual.blockRows / 2);
    vary(&Schedule::blockColumns, usual.blockColumns / 2);
  }
  if (is_contained({Pointwise, Stencil, AlongRows, DownColumns}, workload.kind) &&
      usual.columns > 1) {
    vary(&Schedule::columns, usual.columns % (vectorBytes / 2) == 0 ? usual.columns / 2 : 0);
    vary(&Schedule::columns, usual.columns < estimate(workload.columns) ? usual.columns * 2 : 0);
  }
  return others;
}

} // namespace corbel::cpu
