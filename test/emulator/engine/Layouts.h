// Which element of a matrix each lane holds, for every matrix instruction. Written from the PTX ISA
// and AMD's ISA guides, and deliberately sharing nothing with the compiler.

#pragma once

namespace corbel::emulator::layouts {

/// A is M × K, B is K × N, and the sums are M × N.
struct Position {
  unsigned row, column;
  bool operator==(const Position &) const = default;
};

/// The position of a lane's element number `i`, counting from the low bits of its first register.
using Layout = Position (*)(unsigned lane, unsigned i);

// NVIDIA's mma.sync. Four lanes share a row of A or a column of B. `Packed` elements fill a
// register.

template <unsigned Packed> constexpr Position mmaA(unsigned lane, unsigned i) {
  unsigned word = i / Packed;
  return {lane / 4 + 8 * (word % 2), (lane % 4 + 4 * (word / 2)) * Packed + i % Packed};
}

template <unsigned Packed> constexpr Position mmaB(unsigned lane, unsigned i) {
  return {(lane % 4 + 4 * (i / Packed)) * Packed + i % Packed, lane / 4};
}

constexpr Position mmaSums(unsigned lane, unsigned i) {
  return {lane / 4 + 8 * (i / 2), 2 * (lane % 4) + i % 2};
}

// ldmatrix, of 16-bit elements. Row r is the eight elements at the address that lane r gives.

constexpr Position ldmatrix(unsigned lane, unsigned i) {
  return {8 * (i / 2) + lane / 4, 2 * (lane % 4) + i % 2};
}

constexpr Position ldmatrixTransposed(unsigned lane, unsigned i) {
  return {8 * (i / 2) + 2 * (lane % 4) + i % 2, lane / 4};
}

// AMD's 16 × 16 instructions. A lane keeps to one row of A, or one column of B and of the sums.
// Along it, each group of 16 lanes takes `Run` elements in its turn.

template <unsigned Run, unsigned Groups> constexpr Position amdColumns(unsigned lane, unsigned i) {
  return {(i / Run * Groups + lane / 16 % Groups) * Run + i % Run, lane % 16};
}

template <unsigned Run, unsigned Groups> constexpr Position amdRows(unsigned lane, unsigned i) {
  Position transposed = amdColumns<Run, Groups>(lane, i);
  return {transposed.column, transposed.row};
}

/// An instruction's sizes and layouts. A lane holds `depth` elements of B.
struct Shape {
  unsigned m, n, k, lanes, depth;
  Layout a, b, sums;
};

template <unsigned M, unsigned K, unsigned Packed>
constexpr Shape mma = {M, 8, K, 32, K / 4, mmaA<Packed>, mmaB<Packed>, mmaSums};

template <unsigned K>
constexpr Shape mfma = {
    16, 16, K, 64, K / 4, amdRows<K / 4, 4>, amdColumns<K / 4, 4>, amdColumns<4, 4>};

/// Both halves of the wave hold all of A and B.
constexpr Shape wmmaGfx11 = {
    16, 16, 16, 32, 16, amdRows<16, 1>, amdColumns<16, 1>, amdColumns<1, 2>};

/// A run is 64 bits.
template <unsigned Run>
constexpr Shape wmmaGfx12 = {
    16, 16, 16, 32, 8, amdRows<Run, 2>, amdColumns<Run, 2>, amdColumns<8, 2>};

} // namespace corbel::emulator::layouts
