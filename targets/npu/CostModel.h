// Tile sizes, loop orders and partitions for a machine.

#pragma once

#include "compiler/Schedule.h"
#include "dialects/symbolic/IndexMap.h"
#include "runtime/drivers/npu/Machine.h"

namespace corbel::npu {

/// What the cost of a product depends on.
struct ProductProblem {
  Expr batch, columns;
  /// A tile of these is cheap to load if it is a box of the shape: so much of one axis, and all of
  /// the later ones.
  Shape rows, depth;
  /// Without one, the vector unit multiplies.
  std::optional<ArrayType> type;
  /// The bytes of an element: of the operands, of a sum, and of the result.
  int64_t operandBytes, sumBytes, resultBytes;
  /// For each result: a lane's cycles, and the bytes that the epilogue loads.
  int64_t epilogueCycles = 0, epilogueBytes = 0;
};

struct ProductPlan {
  /// One dot.
  int64_t rows = 1, columns = 1, depth = 1;
  /// The machine's tiles as a box. Along each of its axes they take turns at the product's tiles.
  int64_t batchGroups = 1, rowGroups = 1, columnGroups = 1;
  /// If a dot takes the whole depth, the operand of the outer loop stays in the scratchpad.
  bool rowsAreOuter = true;
  /// The copies of each loaded tile.
  int64_t stages = 2;
};

class CostModel {
public:
  /// Plans for a scratchpad of `capacity` bytes.
  CostModel(const Machine &machine, int64_t capacity) : machine(machine), capacity(capacity) {}

  Schedule schedule(const Workload &work) const;
  /// The plan that is estimated to take the fewest cycles.
  ProductPlan plan(const ProductProblem &problem) const;

private:
  int64_t tileElements(const Workload &work) const;
  Schedule spread(const Workload &work, int64_t mostColumns) const;
  Schedule attention(const Workload &work) const;

  const Machine &machine;
  int64_t capacity;
};

} // namespace corbel::npu
