// Loads and stores of tiles, as DMA.
//
// A transfer's addresses and guards are linear in its loops. An access that divides a lane becomes
// so when the lane is split into digits: with row<112> = 56 * y + x, floordiv(row<112>, 56) is y.
// That is how a convolution's patches are gathered, and padded, by one instruction. What is still
// not linear, or depends on data, is computed by the vector unit and becomes the transfer's
// indices.

#pragma once

#include "targets/npu/VectorUnit.h"

namespace corbel::npu {

/// A tile's elements in one of the launch's buffers.
struct Access {
  uint32_t buffer;
  Slot slot;
  Type type;
  int64_t rows, columns;
  Expr offset;
  Index conditions;
};

class Transfers {
public:
  Transfers(Assembler &assembler, VectorUnit &vector, Engine storeEngine)
      : a(assembler), vector(vector), storeEngine(storeEngine) {}

  /// `group`, if given, has a bit for each tile that makes this same load.
  Tile load(const Access &access, std::optional<Expr> group);
  void store(const Access &access, const Tile &value);

private:
  struct Box;

  Box boxOf(const Access &access);
  void emit(Transfer transfer, const Access &access, const Box &box, const Tile &near);

  Assembler &a;
  VectorUnit &vector;
  Engine storeEngine;
};

} // namespace corbel::npu
