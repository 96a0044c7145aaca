// Finds the loops, guards and indices of the transfer that makes an access.

#include "targets/npu/Transfers.h"

#include "dialects/tile/Tile.h"

#include <numeric>

using namespace llvm;

namespace corbel::npu {
namespace {

using tile::columnAxis;
using tile::rowAxis;

/// A negative index means padding, so a part of an offset that may be negative is raised by this.
constexpr int64_t indexBias = int64_t(1) << 48;

/// One loop of a transfer: a step of it is `weight` steps along an axis of the tile.
struct Digit {
  Expr lane;
  unsigned axis;
  int64_t count, weight;
};

bool isLinear(Expr value) {
  return all_of(value.terms(), [](const Term &term) {
    auto varies = [](const Atom *factor) { return !VectorUnit::isScalar(Expr::of(factor)); };
    auto varying = filter_to_vector(term.factors, varies);
    return varying.empty() || (varying.size() == 1 && varying[0]->kind == Atom::Kind::Lane);
  });
}

/// A digit and a base, such that splitting the one by the other helps a division in `value`.
std::optional<std::pair<size_t, int64_t>> findSplit(Expr value, ArrayRef<Digit> digits) {
  for (const Term &term : value.terms())
    for (const Atom *atom : term.factors) {
      if (atom->isVariable())
        continue;
      if (auto inner = findSplit(atom->lhs, digits))
        return inner;
      if ((atom->kind != Atom::Kind::FloorDiv && atom->kind != Atom::Kind::Mod) ||
          !atom->rhs.isConstant())
        continue;
      for (auto [position, digit] : enumerate(digits)) {
        std::optional<Expr> stride = atom->lhs.strideAlong(digit.lane);
        if (!stride || !stride->isConstant() || *stride == 0)
          continue;
        int64_t base = atom->rhs.offset() / std::gcd(atom->rhs.offset(), stride->offset());
        if (base > 1 && base < digit.count && digit.count % base == 0)
          return {{position, base}};
      }
    }
  return std::nullopt;
}

/// Splits digits until all of `list` is linear. If that fails, nothing changes.
void splitDigits(SmallVector<Digit> &digits, Index &list) {
  SmallVector<Digit> finer = digits;
  Index rewritten = list;
  for (unsigned number = 2; !all_of(rewritten, isLinear); number += 2) {
    std::optional<std::pair<size_t, int64_t>> split;
    for (Expr value : rewritten)
      split = split ? split : findSplit(value, finer);
    if (!split || finer.size() == maxDimensions)
      return;
    auto [position, base] = *split;
    Digit whole = finer[position];
    Digit high{Expr::lane(number, whole.count / base), whole.axis, whole.count / base,
               whole.weight * base},
        low{Expr::lane(number + 1, base), whole.axis, base, whole.weight};
    finer[position] = low;
    finer.insert(finer.begin() + position, high);
    for (Expr &value : rewritten)
      value = value.substitute(whole.lane, high.lane * base + low.lane);
  }
  digits = finer;
  list = rewritten;
}

Expr strideOf(Expr value, const Digit &digit) { return value.strideAlong(digit.lane).value_or(0); }

Expr startOf(Expr value) {
  return value.substitute([](const Atom &atom) {
    return atom.kind == Atom::Kind::Lane ? std::optional(Expr(0)) : std::nullopt;
  });
}

int64_t strideOf(const Tile &tile, const Digit &digit) {
  return digit.weight * (digit.axis == rowAxis ? tile.rowStride : tile.columnStride);
}

} // namespace

struct Transfers::Box {
  bool varies(unsigned axis) const {
    return any_of(digits, [&](const Digit &digit) {
      auto depends = [&](Expr value) { return value.dependsOn(digit.lane); };
      return digit.axis == axis && (depends(offset) || any_of(guards, depends) ||
                                    (indices && strideOf(*indices, digit) != 0));
    });
  }

  /// Whether neighbours in the buffer are neighbours along this axis.
  bool isContiguous(unsigned axis) const {
    return any_of(digits, [&](const Digit &digit) {
      return digit.axis == axis && digit.weight == 1 && strideOf(offset, digit) == 1;
    });
  }
  bool isColumnMajor() const { return isContiguous(rowAxis) && !isContiguous(columnAxis); }

  SmallVector<Digit> digits;
  Expr offset;
  Index guards;
  std::optional<Tile> indices;
};

Transfers::Box Transfers::boxOf(const Access &access) {
  Box box;
  for (auto [axis, size] : {std::pair{rowAxis, access.rows}, {columnAxis, access.columns}})
    if (size > 1)
      box.digits.push_back({Expr::lane(axis, size), axis, size, 1});
  Index list = access.conditions;
  list.push_back(access.offset);
  if (access.conditions.size() <= maxGuards)
    splitDigits(box.digits, list);

  Expr offset = list.pop_back_val(), irregular = 0;
  for (const Term &term : offset.terms())
    if (!isLinear(Expr::of(term)))
      irregular += Expr::of(term);
  Index masks;
  for (Expr condition : list)
    if (!isNonNegative(condition))
      (isLinear(condition) && box.guards.size() < maxGuards ? box.guards : masks)
          .push_back(condition);
  if (!isNonNegative(irregular))
    irregular += indexBias;
  box.offset = offset - irregular;

  if (irregular != 0 || !masks.empty()) {
    Tile indices = vector.evaluate(irregular);
    if (!masks.empty())
      indices = vector.map(VectorOp::Select, Type::I64,
                           {indices, Tile::splat(Type::I64, -1), vector.mask(masks)});
    box.indices = vector.stored(indices, Type::I64);
  }
  return box;
}

void Transfers::emit(Transfer transfer, const Access &access, const Box &box, const Tile &near) {
  SmallVector<Digit> digits = filter_to_vector(
      box.digits, [&](const Digit &digit) { return transfer.isStore || box.varies(digit.axis); });
  if (box.isColumnMajor())
    std::ranges::rotate(digits, std::ranges::find(digits, columnAxis, &Digit::axis));

  transfer.elementBytes = bytesOf(access.type);
  transfer.buffer = access.buffer;
  transfer.offset = a.operand(startOf(box.offset));
  transfer.address = vector.view(near).address;
  for (const Digit &digit : digits)
    transfer.dimensions.push_back({a.operand(digit.count), a.operand(strideOf(box.offset, digit)),
                                   a.operand(strideOf(near, digit)),
                                   a.operand(box.indices ? strideOf(*box.indices, digit) : 0)});
  for (Expr condition : box.guards) {
    Guard &guard = transfer.guards.emplace_back(Guard{a.operand(startOf(condition))});
    for (const Digit &digit : digits)
      guard.steps.push_back(a.operand(strideOf(condition, digit)));
  }

  SmallVector<Slot> reads{transfer.isStore ? *near.slot : access.slot};
  if (box.indices) {
    transfer.indices = vector.view(*box.indices).address;
    reads.push_back(*box.indices->slot);
  }
  a.task(transfer.engine, reads, transfer.isStore ? access.slot : near.slot,
         [&] { a.emit(transfer); });
}

Tile Transfers::load(const Access &access, std::optional<Expr> group) {
  Box box = boxOf(access);
  Tile near = vector.allocate(access.type, box.varies(rowAxis) ? access.rows : 1,
                              box.varies(columnAxis) ? access.columns : 1, box.isColumnMajor());
  Transfer transfer;
  if (group && !box.indices)
    transfer.group = a.operand(*group);
  emit(transfer, access, box, near);
  return near;
}

void Transfers::store(const Access &access, const Tile &value) {
  Box box = boxOf(access);
  Tile near = vector.stored(value, access.type);
  // DMA is fast only along runs that are contiguous on both sides.
  bool down = box.isColumnMajor();
  if ((down || box.isContiguous(columnAxis)) && (down ? near.rowStride : near.columnStride) != 1) {
    Tile turned = vector.allocate(near.type, down ? access.rows : near.rows,
                                  down ? near.columns : access.columns, down);
    vector.map(VectorOp::Move, near.type, near, turned);
    near = turned;
  }
  emit({.engine = storeEngine, .isStore = true}, access, box, near);
}

} // namespace corbel::npu
