// An instruction in an engine's queue, with the values that its registers had.

#pragma once

#include "runtime/drivers/npu/Instructions.h"
#include "runtime/drivers/npu/simulator/Bandwidth.h"
#include "runtime/support/Error.h"

namespace corbel::npu {

/// A View with its sizes, or a Splat.
struct Matrix {
  Type type = Type::F32;
  bool isSplat = false;
  int64_t rows = 0, columns = 0;
  /// Of a splat, its bits.
  int64_t address = 0;
  int64_t rowStride = 0, columnStride = 0;

  bool isEmpty() const { return rows == 0 || columns == 0; }
  bool isInMemory() const { return !isSplat && !isEmpty(); }
  int64_t elements() const { return rows * columns; }
  int64_t addressOf(int64_t row, int64_t column) const {
    return address + (row * rowStride + column * columnStride) * bytesOf(type);
  }
  Matrix transposed() const {
    return {type, isSplat, columns, rows, address, columnStride, rowStride};
  }
  bool operator==(const Matrix &) const = default;
};

/// Of the array or the vector unit. The matrices that it does not have are empty.
struct Operation {
  Matrix result;
  std::array<Matrix, 3> sources;
  /// Multiply's `accumulates`, or Iota's start and steps.
  std::array<int64_t, 3> numbers;
};

/// Of a DMA engine.
struct Box {
  struct Axis {
    int64_t count, farStride, nearStride, indexStride;
    std::array<int64_t, maxGuards> guardSteps;
  };

  int64_t offset, address, padding, indices;
  std::array<int64_t, maxGuards> guardStarts;
  /// The tiles of a multicast, or 0.
  uint64_t group;
  /// At least one, and as few as name the same points.
  std::vector<Axis> axes;
};

struct Task {
  /// Its position in the program.
  uint32_t instruction;
  Cycles issued;
  /// A Wait has its ticket.
  std::variant<int64_t, Operation, Box> operands;
};

/// An engine takes in a task during [start, end), and the results are all there at `done`.
struct Occupancy {
  Cycles start, end, done;
};

/// What a program must not do. The chip adds where it was done.
template <typename... Parts> [[noreturn, gnu::cold]] void violation(const Parts &...parts) {
  throw runtime::Error(CORBEL_ERROR_DEVICE, parts...);
}

template <typename... Functions> struct Overloaded : Functions... {
  using Functions::operator()...;
};

} // namespace corbel::npu
