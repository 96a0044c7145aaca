// Builds tile programs from expressions.

#include "dialects/tile/Builder.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace corbel::tile {

Sizes sizesOf(Value value) {
  auto vector = dyn_cast<VectorType>(value.getType());
  return vector ? Sizes(vector.getShape()) : Sizes();
}

Type typeOf(ArrayRef<int64_t> sizes, Type element) {
  return sizes.empty() ? element : VectorType::get(sizes, element);
}

static bool neverHold(IndexRef conditions) { return llvm::is_contained(conditions, -1); }

/// If the condition can only change between vectors, never within one, the first lane decides it.
static Expr withoutNeedlessLane(Expr condition) {
  for (const Term &term : condition.terms()) {
    const Atom &atom = *term.factors.front();
    if (atom.kind != Atom::Kind::Lane || atom.number != columnAxis || !atom.extent)
      continue;
    Expr lane = Expr::of(&atom), first = condition.substitute(lane, 0);
    std::optional<Expr> stride = condition.strideAlong(lane);
    if ((stride == 1 && mod(first, *atom.extent) == 0) ||
        (stride == -1 && mod(first + 1, *atom.extent) == 0))
      return first;
  }
  return condition;
}

Index simplifyConditions(IndexRef conditions) {
  Index open;
  for (Expr condition : llvm::map_range(conditions, withoutNeedlessLane)) {
    if (isNonNegative(condition) || llvm::is_contained(open, condition))
      continue;
    if (isNonNegative(-condition - 1))
      return {-1};
    open.push_back(condition);
  }
  return open;
}

Builder::Builder(Location location, Block *block)
    : ImplicitLocOpBuilder(location, block, block->end()) {}

Expr Builder::declare(Value value, std::optional<Expr> extent) {
  variables.push_back(value);
  unsigned number = variables.size() - 1;
  return extent ? Expr::index(number, *extent) : Expr::index(number);
}

Builder::Closed Builder::close(IndexRef list) const {
  Closed closed;
  for (Expr e : list)
    closed.list.push_back(e.substitute([&](const Atom &atom) -> std::optional<Expr> {
      if (atom.kind != Atom::Kind::Index)
        return std::nullopt;
      Value value = variables[atom.number];
      if (!llvm::is_contained(closed.indices, value))
        closed.indices.push_back(value);
      return Expr::index(llvm::find(closed.indices, value) - closed.indices.begin());
    }));
  return closed;
}

Builder::Closed Builder::closeAccess(Expr offset, IndexRef conditions) const {
  Index list{offset};
  llvm::append_range(list, simplifyConditions(conditions));
  return close(list);
}

Index Builder::grid(ShapeRef extents) {
  auto op = GridOp::create(*this, SmallVector<Type>(extents.size(), getIndexType()), extents);
  Index coordinates;
  for (auto [value, extent] : llvm::zip(op.getCoordinates(), extents))
    coordinates.push_back(declare(value, extent));
  return coordinates;
}

Value Builder::scratch(int64_t elements, Type element) {
  InsertionGuard guard(*this);
  Block *block = getInsertionBlock();
  while (!isa<func::FuncOp>(block->getParentOp()))
    block = block->getParentOp()->getBlock();
  setInsertionPointToStart(block);
  return ScratchOp::create(*this, MemRefType::get({elements}, element));
}

Values Builder::loop(Expr count, ValueRange initial, function_ref<Values(Expr, ValueRange)> body) {
  if (isNonNegative(-count))
    return initial;
  if (count == 1)
    return body(0, initial);
  Value first = index(0), last = index(count), step = index(1);
  auto op = scf::ForOp::create(*this, first, last, step, initial,
                               [](OpBuilder &, Location, Value, ValueRange) {});
  InsertionGuard guard(*this);
  setInsertionPointToEnd(op.getBody());
  Expr counter = count.range().high == 1 ? 0 : declare(op.getInductionVar(), count);
  Values next = body(counter, op.getRegionIterArgs());
  scf::YieldOp::create(*this, next);
  return op.getResults();
}

Value Builder::loop(Expr count, Value initial, function_ref<Value(Expr, Value)> body) {
  return loop(count, ValueRange(initial),
              [&](Expr i, ValueRange carried) { return Values{body(i, carried[0])}; })[0];
}

void Builder::loop(Expr count, function_ref<void(Expr)> body) {
  loop(count, ValueRange(), [&](Expr i, ValueRange) {
    body(i);
    return Values();
  });
}

Index Builder::enter(ShapeRef counts) {
  Index counters;
  for (Expr count : counts) {
    if (count == 1) {
      counters.push_back(0);
      continue;
    }
    Value first = index(0), last = index(count), step = index(1);
    auto op = scf::ForOp::create(*this, first, last, step);
    setInsertionPointToStart(op.getBody());
    counters.push_back(declare(op.getInductionVar(), count));
  }
  return counters;
}

void Builder::when(Expr condition, function_ref<void()> body) {
  loop(min(condition + 1, 1), [&](Expr) { body(); });
}

Value Builder::index(Expr value, const Sizes &sizes) {
  if (value.isConstant())
    return constant(getIndexAttr(value.offset()), sizes);
  Closed closed = close(value);
  return IndexOp::create(*this, typeOf(sizes, getIndexType()), closed.indices, closed.list[0]);
}

Value Builder::mask(IndexRef conditions, const Sizes &sizes) {
  Closed closed = close(simplifyConditions(conditions));
  if (closed.list.empty() || neverHold(closed.list))
    return constant(getBoolAttr(closed.list.empty()), sizes);
  return MaskOp::create(*this, typeOf(sizes, getI1Type()), closed.indices, IndexRef(closed.list));
}

Value Builder::load(Value buffer, Expr offset, IndexRef conditions, const Sizes &sizes) {
  Type element = getElementTypeOrSelf(buffer);
  auto [indices, list] = closeAccess(offset - windows.lookup(buffer), conditions);
  IndexRef open = IndexRef(list).drop_front();
  if (neverHold(open))
    return number(0, element, sizes);
  return LoadOp::create(*this, typeOf(sizes, element), buffer, indices, list[0], open);
}

void Builder::store(Value value, Value buffer, Expr offset, IndexRef conditions) {
  auto [indices, list] = closeAccess(offset - windows.lookup(buffer), conditions);
  if (IndexRef open = IndexRef(list).drop_front(); !neverHold(open))
    StoreOp::create(*this, value, buffer, indices, list[0], open);
}

void Builder::prefetch(Value buffer, Expr offset) {
  Closed closed = close(offset);
  PrefetchOp::create(*this, buffer, closed.indices, closed.list[0]);
}

Value Builder::address(Value buffer, Expr offset, Type pointer) {
  Closed closed = close(offset);
  return AddressOp::create(*this, pointer, buffer, closed.indices, closed.list[0]);
}

Value Builder::constant(TypedAttr scalar, const Sizes &sizes) {
  if (sizes.empty())
    return arith::ConstantOp::create(*this, scalar);
  auto type = VectorType::get(sizes, scalar.getType());
  return arith::ConstantOp::create(*this, DenseElementsAttr::get(type, Attribute(scalar)));
}

Value Builder::number(double value, Type element, const Sizes &sizes) {
  return constant(
      element.isIndex() ? getIndexAttr(int64_t(value)) : graph::numberOf(element, value), sizes);
}

Value Builder::numberLike(double value, Value like) {
  return number(value, getElementTypeOrSelf(like), sizesOf(like));
}

Value Builder::broadcast(Value value, const Sizes &sizes) {
  if (sizesOf(value) == sizes)
    return value;
  return createOrFold<vector::BroadcastOp>(VectorType::get(sizes, getElementTypeOrSelf(value)),
                                           value);
}

Value Builder::where(IndexRef conditions, Value value, Value otherwise) {
  Index open = simplifyConditions(conditions);
  if (open.empty() || neverHold(open))
    return open.empty() ? value : otherwise;
  // A load under the same conditions has supplied the zeros already.
  auto load = value.getDefiningOp<LoadOp>();
  if (load && (matchPattern(otherwise, m_PosZeroFloat()) || matchPattern(otherwise, m_Zero()))) {
    auto isCovered = [&](Expr condition) {
      Closed closed = close(condition);
      Index renumbered;
      for (Value index : closed.indices)
        renumbered.push_back(
            Expr::index(llvm::find(load.getIndices(), index) - load.getIndices().begin()));
      return llvm::is_contained(load.getConditions(), closed.list[0].at(renumbered));
    };
    if (llvm::all_of(open, isCovered))
      return value;
  }
  return arith::SelectOp::create(*this, mask(open, sizesOf(value)), value, otherwise);
}

Value Builder::dot(Value lhs, Value rhs, Value accumulator, Type lhsFormat, Type rhsFormat) {
  auto named = [](Type format) { return format ? TypeAttr::get(format) : TypeAttr(); };
  return DotOp::create(*this, accumulator.getType(), lhs, rhs, accumulator, named(lhsFormat),
                       named(rhsFormat));
}

Value Builder::reduce(arith::AtomicRMWKind kind, Value source, unsigned axis) {
  Sizes sizes = sizesOf(source);
  if (std::exchange(sizes[axis], 1) == 1)
    return source;
  return ReduceOp::create(*this, typeOf(sizes, getElementTypeOrSelf(source)), kind, source, axis);
}

Value Builder::multiplyAdd(Value a, Value b, Value c) {
  if (isa<FloatType>(getElementTypeOrSelf(c)))
    return math::FmaOp::create(*this, a, b, c);
  return arith::AddIOp::create(*this, arith::MulIOp::create(*this, a, b), c);
}

} // namespace corbel::tile
