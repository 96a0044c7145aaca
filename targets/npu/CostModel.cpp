// A product's plan is searched for, with a model of its engines running side by side. The other
// kinds of kernel follow rules: tiles as large as fit, while every tile of the machine gets a few.

#include "targets/npu/CostModel.h"

#include "dialects/graph/Graph.h"
#include "targets/npu/Lowering.h"

using namespace llvm;

namespace corbel::npu {
namespace {

/// A vector instruction of this many cycles hides its latency, and the sequencer's work.
constexpr int64_t vectorCycles = 64;
/// About how many tiles of its own size an elementwise kernel holds, counting copies.
constexpr int64_t liveTiles = 12;
/// With this many work items, a tile loads one while it computes another.
constexpr int64_t itemsPerTile = 2;
/// Steps of a scan or a merge that repay finding where to start.
constexpr int64_t segmentSteps = 64;
/// What the sequencer spends on a pair of array instructions, and on a step of a product's loop.
constexpr double foldIssueCycles = 8, stepIssueCycles = 80;
/// What a size that is not known is taken to be. A product's plan must suit them all.
constexpr std::array<int64_t, 2> likelySizes = {128, 512};

/// A size that is large already when its symbols are 1, like 49 × batch, is taken at that.
int64_t likely(Expr size, int64_t guess = likelySizes[0]) {
  int64_t least = size.substitute([](const Atom &) { return Expr(1); }).offset();
  return estimate(size) == std::max<int64_t>(least, 1) ? estimate(size) : std::max(least, guess);
}

/// A tile's size, at most `most`. One that divides the extent needs no masks, and often keeps
/// addresses linear.
int64_t cut(Expr extent, int64_t most) {
  most = std::max<int64_t>(most, 1);
  int64_t size = likely(extent);
  for (int64_t part = std::min(size, most); 2 * part > std::min(size, most); --part)
    if (size % part == 0)
      return part;
  return divideUp(size, divideUp(size, most));
}

/// The sizes of the boxes of a shape, up to `most`.
SmallVector<int64_t> boxesOf(ShapeRef shape, int64_t most) {
  SmallVector<int64_t> sizes{1};
  int64_t inner = 1;
  for (Expr extent : reverse(shape)) {
    for (int64_t part = 2; part <= extent.divisor() && part * inner <= most; ++part)
      if (extent.divisor() % part == 0)
        sizes.push_back(part * inner);
    if (!extent.isConstant() || extent == 0 || extent.offset() > most / inner)
      break;
    inner *= extent.offset();
  }
  return sizes;
}

class ProductSearch {
public:
  ProductSearch(const Machine &machine, int64_t capacity, const ProductProblem &problem)
      : machine(machine), capacity(capacity), problem(problem),
        arrayDepth(problem.type ? machine.array.depth(*problem.type) : 1) {
    for (int64_t guess : likelySizes)
      if (Sizes sizes{likely(problem.batch, guess / likelySizes[0]),
                      likely(product(problem.rows), guess), likely(problem.columns, guess),
                      likely(product(problem.depth), guess)};
          !is_contained(cases, sizes))
        cases.push_back(sizes);
  }

  ProductPlan run() const {
    ProductPlan best;
    double least = HUGE_VAL;
    auto consider = [&](ProductPlan plan) {
      for (plan.stages = 3; plan.stages >= 2 && bytes(plan) > capacity;)
        --plan.stages;
      if (plan.stages < 2)
        return;
      forPartitions(plan, [&] {
        double cost = 1;
        for (const Sizes &sizes : cases)
          cost *= cycles(plan, sizes);
        if (cost < least) {
          least = cost;
          best = plan;
        }
      });
    };
    const Sizes &sizes = cases.back();
    SmallVector<int64_t> heights = candidates(problem.rows, sizes.rows, machine.array.rows),
                         widths = candidates(problem.columns, sizes.columns, machine.array.columns),
                         depths = candidates(problem.depth, sizes.depth, arrayDepth);
    for (int64_t rows : heights)
      for (int64_t columns : widths)
        for (int64_t depth : depths)
          consider({rows, columns, depth});
    return best;
  }

private:
  struct Sizes {
    int64_t batch, rows, columns, depth;

    bool operator==(const Sizes &) const = default;
  };

  /// Boxes, and a few multiples and fractions of the array's size.
  static SmallVector<int64_t> candidates(ShapeRef shape, int64_t extent, int64_t unit) {
    constexpr int64_t longest = 2048;
    SmallVector<int64_t> sizes = boxesOf(shape, longest);
    for (int64_t size = 2; size <= longest && size < 2 * extent; size *= 2)
      sizes.push_back(std::min(size, extent));
    for (int64_t size = 3 * unit; size <= std::min(extent, longest); size *= 2)
      sizes.push_back(size);
    sort(sizes);
    sizes.erase(unique(sizes), sizes.end());
    return sizes;
  }

  void forPartitions(ProductPlan &plan, function_ref<void()> visit) const {
    int64_t tiles = machine.tiles.count();
    const Sizes &sizes = cases.back();
    for (int64_t batches = 1; batches <= std::min(tiles, sizes.batch); ++batches)
      for (int64_t rows = 1; batches * rows <= tiles; ++rows) {
        if (tiles % (batches * rows) != 0)
          continue;
        plan.batchGroups = batches;
        plan.rowGroups = std::min(rows, divideUp(sizes.rows, plan.rows));
        plan.columnGroups = std::min(tiles / batches / rows, divideUp(sizes.columns, plan.columns));
        for (bool rowsAreOuter : {true, false}) {
          plan.rowsAreOuter = rowsAreOuter;
          visit();
        }
      }
  }

  /// Sums and results have two copies each, and the epilogue takes up to two temporaries.
  int64_t bytes(const ProductPlan &plan) const {
    int64_t loaded = (plan.rows + plan.columns) * plan.depth * problem.operandBytes +
                     plan.rows * plan.columns * problem.epilogueBytes;
    return plan.stages * loaded +
           plan.rows * plan.columns * (4 * problem.sumBytes + 2 * problem.resultBytes);
  }

  static bool isBox(ShapeRef shape, int64_t size) {
    for (Expr extent : reverse(shape.drop_front())) {
      if (extent.divisor() % size == 0)
        return true;
      if (!extent.isConstant() || size % extent.offset() != 0)
        return false;
      size /= extent.offset();
    }
    return true;
  }

  /// A transfer moves at most one contiguous run in a cycle.
  double transfer(int64_t elements, int64_t run, int64_t elementBytes) const {
    return double(elements) * std::max(double(elementBytes) / double(machine.network.bytesPerCycle),
                                       1 / double(run)) +
           double(machine.dma.setupCycles);
  }

  double dotCycles(const ProductPlan &plan) const {
    if (!problem.type)
      return double(plan.depth * (divideUp(plan.rows * plan.columns, machine.vector.lanes) +
                                  machine.vector.latency));
    auto stream = double(plan.rows * machine.array.cyclesPerRow(*problem.type));
    auto weights = double(std::min(machine.array.rows, plan.depth));
    auto drain = double(machine.array.rows + machine.array.columns - 2);
    double fold =
        machine.array.weightBuffers > 1 ? std::max(stream, weights) : weights + stream + drain;
    return double(divideUp(plan.depth, arrayDepth) *
                  divideUp(plan.columns, machine.array.columns)) *
           std::max(fold, foldIssueCycles);
  }

  double lhsCycles(const ProductPlan &plan) const {
    // A patch is contiguous over the channels and, undilated, over the taps of its last axis.
    int64_t channels = likely(problem.depth.back()),
            run = std::min(plan.depth, likely(product(ShapeRef(problem.depth).take_back(2))));
    if (isBox(problem.rows, plan.rows) && isBox(problem.depth, plan.depth))
      return transfer(plan.rows * plan.depth, run, problem.operandBytes);
    // Indices take a dozen instructions: for each row if a step stays in one tap, else each
    // element.
    constexpr int64_t indexCycles = 12 * 4;
    bool isInOneTap = problem.depth.size() == 1 || channels % plan.depth == 0;
    int64_t indices = plan.rows * (isInOneTap ? 1 : plan.depth);
    return transfer(plan.rows * plan.depth, isInOneTap ? plan.depth : 1, problem.operandBytes) +
           double(indexCycles * (divideUp(indices, machine.vector.lanes) + 2));
  }

  /// The busiest engine's time, and that of the first loads and the last epilogue, which overlap
  /// with nothing.
  double cycles(const ProductPlan &plan, const Sizes &sizes) const {
    auto turns = [](int64_t extent, int64_t size, int64_t groups) {
      return double(divideUp(extent, size * groups));
    };
    double batches = turns(sizes.batch, 1, plan.batchGroups),
           down = turns(sizes.rows, plan.rows, plan.rowGroups),
           across = turns(sizes.columns, plan.columns, plan.columnGroups),
           steps = turns(sizes.depth, plan.depth, 1);
    double results = batches * down * across, dots = results * steps;
    double lhsLoads = steps == 1 && plan.rowsAreOuter ? batches * down : dots,
           rhsLoads = steps == 1 && !plan.rowsAreOuter ? batches * across : dots;

    int64_t area = plan.rows * plan.columns;
    double lhs = lhsCycles(plan),
           rhs = transfer(plan.depth * plan.columns, plan.columns, problem.operandBytes);
    double extra = problem.epilogueBytes ? transfer(area, plan.columns, problem.epilogueBytes) : 0;
    double store = transfer(area, plan.columns, problem.resultBytes);
    auto epilogue = double(problem.epilogueCycles *
                           (divideUp(area, machine.vector.lanes) + machine.vector.latency));
    double dot = dotCycles(plan);

    // A multicast reads its source once. What the shared SRAM cannot hold comes from DRAM each
    // time.
    auto reads = [&](double loads, int64_t elements, int64_t groups, int64_t whole) {
      double rate = 2 * whole * sizes.depth * problem.operandBytes <= machine.shared.bytes
                        ? double(machine.shared.bytesPerCycle)
                        : machine.dramBytesPerCycle();
      return loads *
             double(elements * plan.depth * problem.operandBytes * groups * plan.batchGroups) /
             rate;
    };
    double memory = reads(lhsLoads, plan.rows, plan.rowGroups, sizes.rows) +
                    reads(rhsLoads, plan.columns, plan.columnGroups, sizes.columns);

    // From a copy's last use to its next, it is loaded and the array drains.
    auto latency = double(machine.shared.latency + machine.array.rows + machine.array.columns);
    double turnaround = (lhs + rhs + dot + latency) / double(plan.stages);
    double loads = lhsLoads * lhs + rhsLoads * rhs + results * extra;
    double busiest =
        std::max({dots * dot, (dots - 1) * std::max(turnaround, stepIssueCycles) + dot,
                  std::max(loads, memory) - lhs - rhs + dot, (results - 1) * epilogue + steps * dot,
                  (results - 1) * store + steps * dot});
    // Of two plans that are as fast, the one that moves less leaves more to spare.
    constexpr double trafficWeight = 0.05;
    return lhs + rhs + busiest + latency + epilogue + store + trafficWeight * loads;
  }

  const Machine &machine;
  int64_t capacity;
  const ProductProblem &problem;
  int64_t arrayDepth;
  SmallVector<Sizes, 2> cases;
};

} // namespace

ProductPlan CostModel::plan(const ProductProblem &problem) const {
  return ProductSearch(machine, capacity, problem).run();
}

int64_t CostModel::tileElements(const Workload &work) const {
  int64_t elementBytes = std::max<int64_t>(bytesPerElement(work.element), 4);
  return std::clamp<int64_t>(capacity / (liveTiles * elementBytes), 1,
                             vectorCycles * machine.vector.lanes);
}

/// Whole rows if they fit, and as many as leave each of the machine's tiles a few work items.
Schedule CostModel::spread(const Workload &work, int64_t mostColumns) const {
  int64_t most = tileElements(work), columns = cut(work.columns, std::min(most, mostColumns));
  int64_t others = likely(work.batch, 1);
  if (work.kind != Workload::Kind::AlongRows)
    others *= divideUp(likely(work.columns), columns);
  int64_t rows =
      divideUp(likely(work.rows), divideUp(itemsPerTile * machine.tiles.count(), others));
  rows = std::max(rows, divideUp(machine.vector.lanes, columns));
  return {.rows = cut(work.rows, std::min(rows, most / columns)), .columns = columns};
}

Schedule CostModel::attention(const Workload &work) const {
  int64_t depth = std::max<int64_t>(work.depth.offset(), 1),
          width = std::max<int64_t>(work.width.offset(), 1);
  bool isStored =
      work.lhs.getIntOrFloatBitWidth() == 16 && arrayTypeFor(machine, work.lhs, work.rhs);
  // Fewer rows than the array has would wait for its weights.
  int64_t rows = cut(work.rows, 2 * machine.array.rows), keys = cut(work.columns, likelySizes[0]);
  auto bytes = [&] {
    constexpr int64_t liveScores = 6, liveOutputs = 7, sumBytes = 4;
    return 2 * (isStored ? 2 : 4) * (rows * depth + keys * (depth + width)) +
           sumBytes * rows * (liveScores * keys + liveOutputs * width);
  };
  while (bytes() > capacity && rows * keys > 1) {
    int64_t &larger = rows > keys ? rows : keys;
    larger = divideUp(larger, 2);
  }
  Schedule s{.rows = rows, .columns = keys, .depth = depth};
  s.multipliesStored = isStored;
  s.heldWidth = width;
  return s;
}

Schedule CostModel::schedule(const Workload &work) const {
  int64_t lanes = machine.vector.lanes, most = tileElements(work);
  switch (work.kind) {
  case Workload::Kind::Plain:
    return {.columns = cut(work.columns == 1 ? lanes : work.columns, std::min(most, 4 * lanes))};
  case Workload::Kind::Pointwise:
  case Workload::Kind::Stencil: {
    // A single row is shared out by its columns.
    int64_t rows = likely(work.batch, 1) * likely(work.rows);
    int64_t pieces = divideUp(itemsPerTile * machine.tiles.count(), rows);
    return spread(work, std::max(divideUp(likely(work.columns), pieces), lanes));
  }
  case Workload::Kind::Transpose:
    return spread(work, int64_t(std::sqrt(most)));
  case Workload::Kind::AlongRows:
  case Workload::Kind::Recurrence:
    return spread(work, most);
  case Workload::Kind::DownColumns: {
    // Columns that fill a cycle of the network are worth a work item.
    int64_t pieces = divideUp(machine.tiles.count(), likely(work.batch, 1));
    int64_t wanted =
        std::max(divideUp(likely(work.columns), pieces), machine.network.bytesPerCycle / 2);
    int64_t columns = cut(work.columns, std::min(wanted, most));
    return {.rows = cut(work.rows, most / columns), .columns = columns};
  }
  case Workload::Kind::Lines: {
    Schedule s = spread(work, most);
    if ((!work.depth.isConstant() || likely(work.depth) > 4 * segmentSteps) &&
        likely(work.rows, 1) * likely(work.columns, 1) < lanes)
      s.segment = segmentSteps;
    return s;
  }
  case Workload::Kind::Merge: {
    Schedule s{.rows = std::min({divideUp(likely(work.depth), segmentSteps / 4), lanes, most})};
    s.segment = segmentSteps;
    return s;
  }
  case Workload::Kind::BlockProduct:
  case Workload::Kind::Product: {
    // Only the layout asks. DMA cuts any tile out of a row-major matrix.
    Schedule s;
    s.panelColumns = std::max<int64_t>(work.columns.asConstant().value_or(lanes), 1);
    return s;
  }
  case Workload::Kind::Attention:
    return attention(work);
  }
  llvm_unreachable("unknown workload");
}

} // namespace corbel::npu
