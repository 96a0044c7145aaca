// Computes a tile of any tensor of a kernel, from its index.

#include "compiler/tiling/Emitter.h"

#include "compiler/tiling/Elementwise.h"
#include "compiler/tiling/PlainAnchors.h"

using namespace mlir;

namespace corbel {

using namespace graph;

Site Site::guardedBy(IndexRef more) const {
  Index all = guards;
  llvm::append_range(all, more);
  return {sizes, tile::simplifyConditions(all)};
}

/// The argument that `tensor` is or views, and the offset into it.
static std::optional<std::pair<BlockArgument, Expr>> locate(Value tensor) {
  auto view = tensor.getDefiningOp<ViewOp>();
  auto argument = dyn_cast<BlockArgument>(view ? view.getSource() : tensor);
  if (!argument)
    return std::nullopt;
  ShapeRef shape = shapeOf(argument);
  return {{argument, linearize(view ? Index(view.getMap()) : identityMap(shape), shape)}};
}

std::optional<Address> Emitter::addressOf(Value tensor) const {
  auto place = locate(tensor);
  if (!place)
    return std::nullopt;
  auto [argument, offset] = *place;
  return Address{buffers[argument.getArgNumber()], offset, typeOf(argument).getNumElements()};
}

Value Emitter::emit(Value tensor, IndexRef index, const Site &site) {
  if (Value tile = bound.lookup(tensor))
    return tile;
  for (const Known &entry : known.lookup(tensor))
    if (IndexRef(entry.index) == index && entry.guards == site.guards &&
        tile::sizesOf(entry.tile) == site.sizes)
      return entry.tile;
  Value tile = compute(tensor, index, site);
  known[tensor].push_back({Index(index), site.guards, tile});
  return tile;
}

Value Emitter::compute(Value tensor, IndexRef index, const Site &site) {
  if (addressOf(tensor))
    return fromStored(b, emitStored(tensor, index, site), elementTypeOf(tensor));
  return TypeSwitch<Operation *, Value>(tensor.getDefiningOp())
      .Case([&](SplatOp op) { return emitNumber(b, op.getValue(), site.sizes); })
      .Case([&](IotaOp op) {
        Value value = b.index(recombine(op.getValue().at(index)), site.sizes);
        return arith::IndexCastOp::create(b, tile::typeOf(site.sizes, b.getI64Type()), value);
      })
      .Case([&](ViewOp op) { return emit(op.getSource(), applyMap(op.getMap(), index), site); })
      .Case([&](PackOp op) { return emit(op.getSource(), index, site); })
      .Case<MapOp, PadOp, ConcatOp, GatherOp>([&](auto op) { return emitOp(op, index, site); })
      .Default([&](Operation *op) { return emitPlainAnchor(b, *this, op, index, site); });
}

/// The index into a pad's source, and the conditions under which it lies inside.
static std::pair<Index, Index> throughPadding(PadOp op, IndexRef index) {
  Index shifted, inside;
  for (auto [position, low, from, to] :
       llvm::zip(index, op.getLow(), shapeOf(op.getSource()), shapeOf(op))) {
    shifted.push_back(position - low);
    if (!isNonNegative(-low))
      inside.push_back(position - low);
    if (!isNonNegative(from + low - to))
      inside.push_back(from - 1 - (position - low));
  }
  return {shifted, inside};
}

Value Emitter::emitStored(Value tensor, IndexRef index, const Site &site) {
  Type element = elementTypeOf(tensor);
  if (std::optional<Address> address = addressOf(tensor))
    return isPacked(element) ? loadPacked(*address, element, index, site)
                             : load(*address, index, site);
  if (auto view = tensor.getDefiningOp<ViewOp>())
    return emitStored(view.getSource(), applyMap(view.getMap(), index), site);
  if (auto pad = tensor.getDefiningOp<PadOp>()) {
    auto [shifted, inside] = throughPadding(pad, index);
    Value bits = emitStored(pad.getSource(), shifted, site.guardedBy(inside));
    Value fill = matchPattern(pad.getFill(), m_PosZeroFloat())
                     ? b.numberLike(0, bits)
                     : toStored(b, emitNumber(b, pad.getFill(), site.sizes), element);
    return b.where(inside, bits, fill);
  }
  return toStored(b, emit(tensor, index, site), element);
}

Value Emitter::loadPacked(const Address &address, Type element, IndexRef index, const Site &site) {
  int64_t bits = storedBits(element), count = elementsPerGroup(element);
  Type word = tile::typeOf(site.sizes, b.getI32Type());
  Expr offset = recombine(address.offset.at(index)), bit = mod(offset, count) * bits;
  Expr first = floorDiv(offset, count) * (count * bits / 8) + floorDiv(bit, 8), shift = mod(bit, 8);
  Address bytes{address.buffer, Expr::index(0), ceilDiv(address.size * bits, 8)};
  Value code = arith::ExtUIOp::create(b, word, load(bytes, first, site));
  if (8 % bits != 0) {
    Value next =
        arith::ExtUIOp::create(b, word, load(bytes, first + 1, site.guardedBy(shift + bits - 9)));
    code = arith::OrIOp::create(b, code, arith::ShLIOp::create(b, next, b.numberLike(8, next)));
  }
  code = arith::ShRUIOp::create(b, code,
                                arith::IndexCastOp::create(b, word, b.index(shift, site.sizes)));
  code = arith::AndIOp::create(b, code, b.numberLike((1 << bits) - 1, code));
  return arith::TruncIOp::create(b, tile::typeOf(site.sizes, b.getI8Type()), code);
}

Value Emitter::load(const Address &address, IndexRef index, const Site &site) {
  Expr offset = recombine(address.offset.at(index));
  // Guards only keep the load in bounds, so it needs no more of them than that takes.
  if (address.size == 0)
    return b.number(0, getElementTypeOrSelf(address.buffer), site.sizes);
  if (site.guards.empty() ||
      (!keepsGuards && tile::simplifyConditions(within(offset, address.size)).empty()))
    return b.load(address.buffer, offset, {}, site.sizes);
  Index guards = site.guards;
  for (auto [axis, size] : llvm::enumerate(site.sizes)) {
    Expr lane = Expr::lane(axis, size);
    if (offset.dependsOn(lane))
      continue;
    // All lanes read one element, which is in bounds if any of them wants it.
    for (Expr &guard : guards)
      if (auto stride = guard.strideAlong(lane); stride && stride->isConstant())
        guard = guard.substitute(lane, stride->offset() < 0 ? 0 : size - 1);
  }
  return b.load(address.buffer, offset, guards, site.sizes);
}

Value Emitter::emitOp(MapOp op, IndexRef index, const Site &site) {
  if (op.getKind() == MapKind::Bitcast) {
    Type stored = tile::typeOf(site.sizes, storedType(elementTypeOf(op)));
    Value bits = emitStored(op.getInputs()[0], index, site);
    return fromStored(b, b.createOrFold<arith::BitcastOp>(stored, bits), elementTypeOf(op));
  }
  auto operands =
      llvm::map_to_vector(op.getInputs(), [&](Value input) { return emit(input, index, site); });
  Type element = elementTypeOf(op.getInputs().back());
  if (op.getKind() == MapKind::Cast)
    return emitCast(b, operands[0], element, elementTypeOf(op));

  return emitMap(b, op.getKind(), element, operands);
}

Value Emitter::emitWithin(Value source, IndexRef index, IndexRef inside, const Site &site,
                          Value otherwise) {
  return b.where(inside, emit(source, index, site.guardedBy(inside)), otherwise);
}

Value Emitter::emitOp(PadOp op, IndexRef index, const Site &site) {
  auto [shifted, inside] = throughPadding(op, index);
  return emitWithin(op.getSource(), shifted, inside, site, emitNumber(b, op.getFill(), site.sizes));
}

Value Emitter::emitOp(ConcatOp op, IndexRef index, const Site &site) {
  Value result = emitNumber(b, numberOf(elementTypeOf(op), 0), site.sizes);
  Index shifted(index);
  Expr &position = shifted[op.getAxis()];
  for (Value input : op.getInputs()) {
    Expr size = shapeOf(input)[op.getAxis()];
    result = emitWithin(input, shifted, within(position, size), site, result);
    position = position - size;
  }
  return result;
}

Emitter::Coordinate Emitter::emitCoordinate(Operation *op, Value indices, Expr size, IndexRef index,
                                            const Site &site, Value mask) {
  using arith::CmpIPredicate;
  auto earlier = llvm::make_range(op->getBlock()->begin(), op->getIterator());
  auto fault = uint32_t(llvm::count_if(earlier, llvm::IsaPred<GatherOp, ScatterOp>) + 1);

  // Checked in 64 bits, as an index may be narrower.
  Value given = emitCast(b, emit(indices, index, site), elementTypeOf(indices), b.getI64Type());
  Value limit = arith::IndexCastOp::create(b, given.getType(), b.index(size, site.sizes));
  Value fromEnd = arith::CmpIOp::create(b, CmpIPredicate::slt, given, b.numberLike(0, given));
  Value wrapped =
      arith::SelectOp::create(b, fromEnd, arith::AddIOp::create(b, given, limit), given);
  Value isOutside = arith::CmpIOp::create(b, CmpIPredicate::uge, wrapped, limit);
  Value fails = mask ? arith::AndIOp::create(b, isOutside, mask) : isOutside;
  tile::FaultOp::create(b, b.where(site.guards, fails, b.numberLike(0, fails)), fault);
  return {wrapped, isOutside};
}

Value Emitter::emitOp(GatherOp op, IndexRef index, const Site &site) {
  Index gathered, nonEmpty;
  for (auto [indices, axis] : llvm::zip(op.getIndices(), op.getAxes())) {
    Expr size = shapeOf(op.getSource())[axis];
    auto [position, isOutside] = emitCoordinate(op, indices, size, index, site);
    Value safe = arith::SelectOp::create(b, isOutside, b.numberLike(0, position), position);
    Type indexTile = tile::typeOf(site.sizes, b.getIndexType());
    gathered.push_back(b.declare(arith::IndexCastOp::create(b, indexTile, safe), max(size, 1)));
    nonEmpty.push_back(size - 1);
  }
  return emit(op.getSource(),
              corbel::interleave(op.getAxes(), gathered, applyMap(op.getMap(), index)),
              site.guardedBy(nonEmpty));
}

static void collectAccesses(Value tensor, IndexRef index, DenseSet<Value> &seen, Index &accesses) {
  if (!seen.insert(tensor).second)
    return;
  if (auto place = locate(tensor))
    return accesses.push_back(recombine(place->second.at(index)));
  Operation *op = tensor.getDefiningOp();
  Index operandIndex(index);
  ValueRange operands = isAnchor(op) ? ValueRange() : op->getOperands();
  TypeSwitch<Operation *>(op)
      .Case([&](IotaOp iota) { accesses.push_back(iota.getValue().at(index)); })
      .Case([&](ViewOp view) { operandIndex = applyMap(view.getMap(), index); })
      .Case([&](ConcatOp concat) { accesses.push_back(index[concat.getAxis()]); })
      .Case([&](PadOp pad) {
        for (auto [axis, low] : llvm::enumerate(pad.getLow()))
          if (low != 0 || shapeOf(pad)[axis] != shapeOf(pad.getSource())[axis])
            accesses.push_back(index[axis]);
      })
      .Case([&](GatherOp gather) {
        Index unknown(gather.getAxes().size(), 0);
        collectAccesses(
            gather.getSource(),
            corbel::interleave(gather.getAxes(), unknown, applyMap(gather.getMap(), index)), seen,
            accesses);
        operands = gather.getIndices();
      });
  for (Value operand : operands)
    collectAccesses(operand, operandIndex, seen, accesses);
}

Index accessesOf(Value tensor, IndexRef index) {
  DenseSet<Value> seen;
  Index accesses;
  collectAccesses(tensor, index, seen, accesses);
  return accesses;
}

} // namespace corbel
