// Tiles in the scratchpad, and the vector instructions that compute them.

#pragma once

#include "targets/npu/Assembler.h"

namespace corbel::npu {

/// A tile's value, with nothing repeated: an axis along which it does not vary has size 1 and
/// stride 0. Its type may be narrower than the one it is computed in, since instructions convert
/// what they read.
struct Tile {
  static Tile splat(Type type, Expr bits) { return {.type = type, .bits = bits}; }

  Tile as(Type other) const;
  /// The `count` rows and columns from a corner on.
  Tile part(Expr row, Expr column, int64_t rowCount, int64_t columnCount) const;

  Type type = Type::I64;
  /// Without one, every element is `bits`.
  std::optional<Slot> slot;
  Expr bits;
  int64_t rows = 1, columns = 1, rowStride = 0, columnStride = 0;
};

class VectorUnit {
public:
  explicit VectorUnit(Assembler &assembler) : a(assembler) {}

  Tile allocate(Type type, int64_t rows, int64_t columns, bool isColumnMajor = false);
  /// Room for a function of these.
  Tile allocateFor(Type type, llvm::ArrayRef<Tile> sources);
  View view(const Tile &tile);

  void map(VectorOp op, Type type, llvm::ArrayRef<Tile> sources, const Tile &result);
  /// The result has the type `type`, or is a boolean.
  Tile map(VectorOp op, Type type, llvm::ArrayRef<Tile> sources);
  /// `source` stands for a tile of `length` along the axis.
  Tile reduce(VectorOp op, Type type, const Tile &source, bool alongRows, int64_t length);
  void check(const Tile &condition, uint32_t code);

  /// The tile in the scratchpad, in a type of this size and kind.
  Tile stored(const Tile &tile, Type type);

  /// Lets expressions refer to a tile of integers.
  Expr declare(const Tile &tile);
  /// Whether the sequencer can compute it: it has no lanes, and no tiles in the scratchpad.
  static bool isScalar(Expr value);
  static bool readsData(Expr value);
  Tile evaluate(Expr value);
  /// True where all the conditions are at least zero.
  Tile mask(IndexRef conditions);

private:
  Tile evaluate(const Atom &atom);

  Assembler &a;
  /// Their indices follow the registers.
  std::vector<Tile> declared;
};

bool isComparison(VectorOp op);

} // namespace corbel::npu
