// Carries out any matrix instruction, given its layouts.

#pragma once

#include "test/emulator/engine/Formats.h"
#include "test/emulator/engine/Intrinsics.h"
#include "test/emulator/engine/Layouts.h"

#include <vector>

namespace corbel::emulator {

class MatrixUnit {
public:
  struct Operand {
    Format format;
    /// Where it starts among a lane's operands.
    unsigned offset;
  };

  template <const layouts::Shape &Shape> static const MatrixUnit &get() {
    static const MatrixUnit unit(Shape);
    return unit;
  }

  /// Adds A × B to the sums that follow B among the operands, which are f32, or i32 that wrap.
  void multiply(Lanes lanes, Operand a, Operand b) const;

  /// The same for operands that are A, B and the sums, with nothing between.
  void multiply(Lanes lanes, Format a, Format b) const {
    multiply(lanes, {a, 0}, {b, countOfA() * bytesOf(a)});
  }

private:
  /// For each lane in turn, where its elements lie in the row-major matrix.
  using Places = std::vector<uint16_t>;

  explicit MatrixUnit(const layouts::Shape &shape);

  unsigned countOfA() const { return shape.depth * shape.m / shape.n; }
  void gather(Lanes lanes, Operand operand, const Places &places, unsigned size,
              float *matrix) const;

  layouts::Shape shape;
  Places placesOfA, placesOfB, placesOfSums;
};

} // namespace corbel::emulator
