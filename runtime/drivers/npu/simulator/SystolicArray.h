// A tile's systolic array: when it does what it is told, and the sums that it gives.
//
// Weights shift in at one row of cells a cycle. Rows of the input then enter one after another,
// skewed, and the last sum of each leaves rows + columns - 2 cycles after it has entered:
//
//     one buffer    load 1 | rows 1 | drain  | load 2 | rows 2 | drain
//     two buffers   load 1 | rows 1 | rows 2 | drain
//                          | load 2 |

#pragma once

#include "runtime/drivers/npu/Machine.h"
#include "runtime/drivers/npu/simulator/Scratchpad.h"

namespace corbel::npu {

class SystolicArray {
public:
  explicit SystolicArray(const Machine::Array &shape) : shape(shape) {}

  /// Leaves it idle since cycle 0.
  void reset();

  /// These start at `now` or later. What the array cannot take is a violation.
  Occupancy scheduleLoad(const Matrix &matrix, Cycles now);
  Occupancy scheduleMultiply(const Operation &operation, Cycles now);

  /// Of the latest weights.
  ArrayType type() const { return weightType; }

  void load(const Scratchpad &memory, const Matrix &matrix);
  void multiply(Scratchpad &memory, const Operation &operation);

private:
  void sumProducts(int64_t rows, int64_t depth, int64_t first, int64_t last);

  Machine::Array shape;
  ArrayType weightType = ArrayType::FP32;
  Cycles loaded = 0, entered = 0;
  std::array<Cycles, 2> bufferFree = {};
  int64_t buffer = 0;

  /// Rows of `weights` and `products` are this long: whole blocks of the host's loop.
  int64_t pitch = 0;
  std::vector<float> weights, inputs, products;
};

} // namespace corbel::npu
