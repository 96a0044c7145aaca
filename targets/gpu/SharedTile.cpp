// Where the elements of a tile lie in local memory.

#include "targets/gpu/SharedTile.h"

#include <numeric>

namespace corbel::gpu {

/// All of local memory's banks, side by side.
constexpr int64_t bankRowBytes = 128;

/// Transposes each block of `rows` × `columns` groups of `group` numbers.
static Expr transposeBlocks(Expr number, int64_t rows, int64_t columns, int64_t group) {
  if (rows == 1 || columns == 1)
    return number;
  Index digits = {floorDiv(number, rows * columns * group),
                  mod(floorDiv(number, columns * group), rows),
                  mod(floorDiv(number, group), columns), mod(number, group)};
  return ((digits[0] * columns + digits[2]) * rows + digits[1]) * group + digits[3];
}

Expr LineOrder::slotOf(Expr line) const {
  return transposeBlocks(line, threads, width / group, group);
}

Expr LineOrder::lineAt(Expr slot) const {
  return transposeBlocks(slot, width / group, threads, group);
}

int64_t SharedTile::elementBytes() const { return bytesPerElement(getElementTypeOrSelf(buffer)); }

Expr SharedTile::offset(Cell cell) const {
  Expr slot = lines == 1 ? 0 : order.slotOf(axis == tile::columnAxis ? cell.row : cell.column);
  Expr position = axis == tile::columnAxis ? cell.column : cell.row;
  if (unit != 0 && length % unit == 0) {
    // Successive lines start in `banks / cycle` different places by themselves.
    int64_t banks = std::max<int64_t>(bankRowBytes / (unit * elementBytes()), 1);
    int64_t cycle = std::gcd(length / unit, banks);
    Expr number = floorDiv(position, unit);
    number = cycle * floorDiv(number, cycle) + mod(number + floorDiv(slot, banks / cycle), cycle);
    position = number * unit + mod(position, unit);
  }
  return (turn * lines + slot) * length + position;
}

Cell SharedTile::cellAt(Expr slot, Expr position) const {
  Expr line = order.lineAt(slot);
  return axis == tile::columnAxis ? Cell{line, position} : Cell{position, line};
}

} // namespace corbel::gpu
