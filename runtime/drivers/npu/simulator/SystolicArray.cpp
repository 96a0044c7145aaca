// The array's cycles, and its products on the host.

#include "runtime/drivers/npu/simulator/SystolicArray.h"

#include "runtime/drivers/npu/simulator/Integers.h"

#include <algorithm>
#include <cstring>

namespace corbel::npu {
namespace {

/// The block of sums that the host keeps in registers: 8 of the 16 that any 64-bit processor has.
using Lanes = float __attribute__((vector_size(16)));
constexpr int64_t blockRows = 4, blockVectors = 2, blockColumns = 4 * blockVectors;

/// A float holds a sum of so many products of bytes exactly, so one loop serves all types.
constexpr int64_t exactDepth = 256;

ArrayType arrayTypeOf(Type type) {
  if (bytesOf(type) == 1)
    return ArrayType::Int8;
  if (!isFloat(type))
    violation("the array multiplies only floats and bytes");
  return type == Type::F32   ? ArrayType::FP32
         : type == Type::F16 ? ArrayType::FP16
                             : ArrayType::BF16;
}

/// Stores `products` as the sums, or adds them.
template <typename Sum>
void deposit(Scratchpad &memory, const Matrix &sums, const float *products, int64_t pitch,
             bool accumulates) {
  int64_t columns = sums.columns, stride = sums.columnStride * int64_t{sizeof(Sum)};
  for (int64_t row = 0; row < sums.rows; ++row) {
    std::byte *first = memory.at(sums.addressOf(row, 0));
    for (int64_t column = 0; column < columns; ++column) {
      Sum sum = 0;
      if (accumulates)
        std::memcpy(&sum, first + column * stride, sizeof sum);
      sum += static_cast<Sum>(products[row * pitch + column]);
      std::memcpy(first + column * stride, &sum, sizeof sum);
    }
  }
}

} // namespace

void SystolicArray::reset() {
  loaded = entered = 0;
  bufferFree = {};
}

Occupancy SystolicArray::scheduleLoad(const Matrix &matrix, Cycles now) {
  weightType = arrayTypeOf(matrix.type);
  if (!shape.supports(weightType))
    violation("the array has no ", nameOf(weightType));
  int64_t depth = shape.depth(weightType);
  if (matrix.rows > depth || matrix.columns > shape.columns)
    violation("overflow: ", matrix.rows, " x ", matrix.columns, " weights do not fit the array's ",
              depth, " x ", shape.columns);
  buffer = (buffer + 1) % shape.weightBuffers;
  Cycles start = std::max({now, loaded, bufferFree[buffer]});
  loaded = start + static_cast<Cycles>(ceilDivide(matrix.rows, depth / shape.rows));
  return {start, loaded, loaded};
}

Occupancy SystolicArray::scheduleMultiply(const Operation &operation, Cycles now) {
  if (arrayTypeOf(operation.sources[0].type) != weightType ||
      operation.result.type != (weightType == ArrayType::Int8 ? Type::I32 : Type::F32))
    violation("its types do not go with ", nameOf(weightType), " weights");
  Cycles start = std::max({now, loaded, entered});
  entered = start + static_cast<Cycles>(operation.result.rows * shape.cyclesPerRow(weightType));
  Cycles done = entered + static_cast<Cycles>(shape.rows + shape.columns - 2);
  // A second buffer fills behind the last row's wavefront. The only one waits for it to pass.
  bufferFree[buffer] = shape.weightBuffers == 1 ? done : entered;
  return {start, entered, done};
}

void SystolicArray::load(const Scratchpad &memory, const Matrix &matrix) {
  pitch = ceilDivide(matrix.columns, blockColumns) * blockColumns;
  weights.assign(matrix.rows * pitch, 0);
  memory.read(matrix, weights.data(), pitch);
}

/// Sets `products` from the steps [first, last) of the depth.
void SystolicArray::sumProducts(int64_t rows, int64_t depth, int64_t first, int64_t last) {
  for (int64_t row = 0; row < rows; row += blockRows)
    for (int64_t column = 0; column < pitch; column += blockColumns) {
      Lanes sums[blockRows][blockVectors] = {};
      for (int64_t step = first; step < last; ++step) {
        Lanes line[blockVectors];
        std::memcpy(line, &weights[step * pitch + column], sizeof line);
#pragma GCC unroll 4
        for (int64_t down = 0; down < blockRows; ++down)
#pragma GCC unroll 2
          for (int64_t across = 0; across < blockVectors; ++across)
            sums[down][across] += inputs[(row + down) * depth + step] * line[across];
      }
#pragma GCC unroll 4
      for (int64_t down = 0; down < blockRows; ++down)
        std::memcpy(&products[(row + down) * pitch + column], sums[down], sizeof sums[down]);
    }
}

void SystolicArray::multiply(Scratchpad &memory, const Operation &operation) {
  const Matrix &sums = operation.result, &lhs = operation.sources[0];
  if (sums.isEmpty())
    return;
  int64_t rows = ceilDivide(lhs.rows, blockRows) * blockRows, depth = lhs.columns;
  inputs.resize(std::max<size_t>(inputs.size(), rows * depth));
  products.resize(std::max<size_t>(products.size(), rows * pitch));
  memory.read(lhs, inputs.data(), depth);
  bool accumulates = operation.numbers[0] != 0;
  if (weightType != ArrayType::Int8) {
    sumProducts(rows, depth, 0, depth);
    return deposit<float>(memory, sums, products.data(), pitch, accumulates);
  }
  for (int64_t first = 0; first == 0 || first < depth; first += exactDepth) {
    sumProducts(rows, depth, first, std::min(first + exactDepth, depth));
    deposit<int32_t>(memory, sums, products.data(), pitch, accumulates || first != 0);
  }
}

} // namespace corbel::npu
