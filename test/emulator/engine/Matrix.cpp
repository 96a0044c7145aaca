// Gathers the lanes' fragments into matrices, multiplies them, and deals the sums out again.

#include "test/emulator/engine/Matrix.h"

#include "test/emulator/engine/Workgroup.h"

namespace corbel::emulator {

/// In elements.
constexpr unsigned largestMatrix = 16 * 64;

MatrixUnit::MatrixUnit(const layouts::Shape &shape) : shape(shape) {
  auto tabulate = [&](layouts::Layout layout, unsigned count, unsigned columns) {
    Places places;
    for (unsigned lane = 0; lane < shape.lanes; ++lane)
      for (unsigned i = 0; i < count; ++i)
        places.push_back(layout(lane, i).row * columns + layout(lane, i).column);
    return places;
  };
  placesOfA = tabulate(shape.a, countOfA(), shape.k);
  placesOfB = tabulate(shape.b, shape.depth, shape.n);
  placesOfSums = tabulate(shape.sums, shape.m * shape.n / shape.lanes, shape.n);
}

void MatrixUnit::gather(Lanes lanes, Operand operand, const Places &places, unsigned size,
                        float *matrix) const {
  unsigned count = places.size() / shape.lanes, bytes = count * bytesOf(operand.format);
  unsigned distinctLanes = size / count;
  auto fragment = [&](unsigned lane) { return lanes[lane].registers->operands + operand.offset; };
  for (unsigned lane = distinctLanes; lane < shape.lanes; ++lane)
    if (std::memcmp(fragment(lane), fragment(lane - distinctLanes), bytes) != 0)
      throw Fault("wrong lane layout: lane ", lane, " must repeat the operands of lane ",
                  lane - distinctLanes);

  unsigned char codes[largestMatrix * sizeof(float)];
  for (unsigned lane = 0; lane < distinctLanes; ++lane)
    for (unsigned at = 0; at < bytes; at += 4)
      std::memcpy(codes + lane * bytes + at, fragment(lane) + at, 4);
  float values[largestMatrix];
  decode(operand.format, codes, size, values);
  for (unsigned i = 0; i < size; ++i)
    matrix[places[i]] = values[i];
}

void MatrixUnit::multiply(Lanes lanes, Operand a, Operand b) const {
  if (lanes.size() != shape.lanes)
    throw Fault("a matrix instruction needs ", shape.lanes, " lanes, and has ", lanes.size());
  float left[largestMatrix], right[largestMatrix], product[largestMatrix];
  gather(lanes, a, placesOfA, shape.m * shape.k, left);
  gather(lanes, b, placesOfB, shape.k * shape.n, right);

  // Bytes are multiplied as floats too: a sum of 64 of their products is below 2^24, so exact.
  using Eight = float __attribute__((vector_size(32), aligned(4), may_alias));
  for (unsigned row = 0; row < shape.m; row += 2) {
    for (unsigned column = 0; column < shape.n; column += 8) {
      Eight upper = {}, lower = {};
      for (unsigned k = 0; k < shape.k; ++k) {
        Eight factors = *reinterpret_cast<Eight *>(&right[k * shape.n + column]);
        upper += left[row * shape.k + k] * factors;
        lower += left[(row + 1) * shape.k + k] * factors;
      }
      *reinterpret_cast<Eight *>(&product[row * shape.n + column]) = upper;
      *reinterpret_cast<Eight *>(&product[(row + 1) * shape.n + column]) = lower;
    }
  }

  unsigned count = placesOfSums.size() / shape.lanes;
  unsigned sums = b.offset + shape.depth * bytesOf(b.format);
  const uint16_t *place = placesOfSums.data();
  for (Thread &thread : lanes) {
    for (unsigned i = 0; i < count; ++i) {
      float term = product[*place++];
      if (isInteger(a.format))
        thread.setResult(thread.operand<uint32_t>(sums + 4 * i) + static_cast<int32_t>(term), i);
      else
        thread.setResult(thread.operand<float>(sums + 4 * i) + term, i);
    }
  }
}

} // namespace corbel::emulator
