// Emits vector instructions, each over no more elements than differ.

#include "targets/npu/VectorUnit.h"

#include "dialects/tile/Tile.h"

using namespace llvm;

namespace corbel::npu {

bool isComparison(VectorOp op) { return op >= VectorOp::Equal && op <= VectorOp::LessEqual; }

Tile Tile::as(Type other) const {
  Tile same = *this;
  same.type = other;
  return same;
}

Tile Tile::part(Expr row, Expr column, int64_t rowCount, int64_t columnCount) const {
  Tile piece = *this;
  if (piece.slot)
    piece.slot->address += (row * rowStride + column * columnStride) * bytesOf(type);
  piece.rows = std::min(rows, rowCount);
  piece.columns = std::min(columns, columnCount);
  piece.rowStride *= piece.rows > 1;
  piece.columnStride *= piece.columns > 1;
  return piece;
}

Tile VectorUnit::allocate(Type type, int64_t rows, int64_t columns, bool isColumnMajor) {
  Tile tile{.type = type,
            .slot = a.allocate(rows * columns * bytesOf(type)),
            .rows = rows,
            .columns = columns,
            .rowStride = isColumnMajor ? 1 : columns,
            .columnStride = isColumnMajor ? rows : 1};
  return tile.part(0, 0, rows, columns);
}

Tile VectorUnit::allocateFor(Type type, ArrayRef<Tile> sources) {
  int64_t rows = 1, columns = 1;
  for (const Tile &source : sources) {
    rows = std::max(rows, source.rows);
    columns = std::max(columns, source.columns);
  }
  return allocate(type, rows, columns);
}

View VectorUnit::view(const Tile &tile) {
  assert(tile.slot && "a splat has no address");
  return {tile.type, a.operand(tile.slot->address), a.operand(tile.rowStride),
          a.operand(tile.columnStride)};
}

void VectorUnit::map(VectorOp op, Type type, ArrayRef<Tile> sources, const Tile &result) {
  Map instruction{op, type, a.operand(result.rows), a.operand(result.columns), view(result)};
  SmallVector<Slot> reads;
  for (const Tile &source : sources) {
    if (source.slot) {
      reads.push_back(*source.slot);
      instruction.sources.emplace_back(view(source));
    } else {
      instruction.sources.emplace_back(Splat{source.type, a.operand(source.bits)});
    }
  }
  a.task(Engine::Vector, reads, result.slot, [&] { a.emit(instruction); });
}

Tile VectorUnit::map(VectorOp op, Type type, ArrayRef<Tile> sources) {
  Tile result = allocateFor(isComparison(op) ? Type::U8 : type, sources);
  map(op, type, sources, result);
  return result;
}

Tile VectorUnit::reduce(VectorOp op, Type type, const Tile &source, bool alongRows,
                        int64_t length) {
  Tile from = stored(source, source.type);
  Tile result = allocate(type, alongRows ? from.rows : 1, alongRows ? 1 : from.columns);
  a.task(Engine::Vector, *from.slot, result.slot, [&] {
    a.emit(Reduce{op, type, alongRows, a.operand(alongRows ? from.rows : length),
                  a.operand(alongRows ? length : from.columns), view(result), view(from)});
  });
  return result;
}

void VectorUnit::check(const Tile &condition, uint32_t code) {
  Tile from = stored(condition, condition.type);
  a.task(Engine::Vector, *from.slot, std::nullopt,
         [&] { a.emit(Check{code, a.operand(from.rows), a.operand(from.columns), view(from)}); });
}

Tile VectorUnit::stored(const Tile &tile, Type type) {
  bool isAlike =
      isFloat(type) || isFloat(tile.type) ? type == tile.type : bytesOf(type) == bytesOf(tile.type);
  if (isAlike && tile.slot)
    return tile.as(type);
  Tile result = allocateFor(type, tile);
  map(VectorOp::Move, isFloat(type) ? Type::F32 : type, tile, result);
  return result;
}

Expr VectorUnit::declare(const Tile &tile) {
  if (!tile.slot && tile.type == Type::I64)
    return tile.bits;
  declared.push_back(tile);
  return Expr::index(UINT16_MAX + declared.size());
}

bool VectorUnit::readsData(Expr value) {
  bool reads = false;
  value.forEachVariable([&](const Atom &atom) {
    reads |= atom.kind == Atom::Kind::Index && atom.number > UINT16_MAX;
  });
  return reads;
}

bool VectorUnit::isScalar(Expr value) {
  bool hasLanes = false;
  value.forEachVariable([&](const Atom &atom) { hasLanes |= atom.kind == Atom::Kind::Lane; });
  return !hasLanes && !readsData(value);
}

Tile VectorUnit::evaluate(const Atom &atom) {
  if (atom.kind == Atom::Kind::Index)
    return declared[atom.number - UINT16_MAX - 1];
  if (atom.kind == Atom::Kind::Lane)
    return evaluate(Expr::of(&atom));
  Tile lhs = evaluate(atom.lhs), rhs = evaluate(atom.rhs);
  switch (atom.kind) {
  case Atom::Kind::FloorDiv:
    return map(VectorOp::FloorDiv, Type::I64, {lhs, rhs});
  case Atom::Kind::Mod:
    return map(VectorOp::Mod, Type::I64, {lhs, rhs});
  case Atom::Kind::Min:
    return map(VectorOp::Min, Type::I64, {lhs, rhs});
  case Atom::Kind::Max:
    return map(VectorOp::Max, Type::I64, {lhs, rhs});
  default:
    return map(VectorOp::Select, Type::I64,
               {rhs, lhs, map(VectorOp::Equal, Type::I64, {lhs, Tile::splat(Type::I64, 1)})});
  }
}

Tile VectorUnit::evaluate(Expr value) {
  // What is linear in the lanes takes one instruction, to which the other terms are added.
  Expr start = value.offset();
  std::array<Expr, 2> steps = {0, 0};
  std::array<int64_t, 2> sizes = {1, 1};
  SmallVector<std::pair<Expr, SmallVector<const Atom *, 2>>> others;
  for (const Term &term : value.terms()) {
    Expr scale = term.coefficient;
    SmallVector<const Atom *, 2> varying;
    for (const Atom *factor : term.factors) {
      if (isScalar(Expr::of(factor)))
        scale *= Expr::of(factor);
      else
        varying.push_back(factor);
    }
    if (varying.empty()) {
      start += scale;
    } else if (varying.size() == 1 && varying[0]->kind == Atom::Kind::Lane) {
      steps[varying[0]->number] += scale;
      sizes[varying[0]->number] = varying[0]->extent.value_or(1).offset();
    } else {
      others.emplace_back(scale, varying);
    }
  }

  Tile sum = Tile::splat(Type::I64, start);
  if (steps[tile::rowAxis] != 0 || steps[tile::columnAxis] != 0) {
    sum = allocate(Type::I64, sizes[tile::rowAxis], sizes[tile::columnAxis]);
    a.task(Engine::Vector, {}, sum.slot, [&] {
      a.emit(Iota{a.operand(sum.rows), a.operand(sum.columns), view(sum), a.operand(start),
                  a.operand(steps[tile::rowAxis]), a.operand(steps[tile::columnAxis])});
    });
  }
  for (auto [scale, factors] : others) {
    Tile term = evaluate(*factors.front());
    for (const Atom *factor : drop_begin(factors))
      term = map(VectorOp::Mul, Type::I64, {term, evaluate(*factor)});
    bool isFirst = !sum.slot && start == 0;
    sum = isFirst && scale == 1
              ? term
              : map(VectorOp::MultiplyAdd, Type::I64, {term, Tile::splat(Type::I64, scale), sum});
  }
  return sum;
}

Tile VectorUnit::mask(IndexRef conditions) {
  // Conditions on one axis are joined first, while that is cheap.
  SmallVector<Tile> parts;
  for (Expr condition : conditions)
    parts.push_back(
        map(VectorOp::LessEqual, Type::I64, {Tile::splat(Type::I64, 0), evaluate(condition)}));
  std::ranges::sort(parts, {}, [](const Tile &x) { return std::pair(x.columns, x.rows); });
  Tile all = parts.empty() ? Tile::splat(Type::U8, 1) : parts.front();
  for (size_t i = 1; i < parts.size(); ++i)
    all = map(VectorOp::And, Type::U8, {all, parts[i]});
  return all;
}

} // namespace corbel::npu
