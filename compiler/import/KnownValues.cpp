// Interprets small tensors over symbolic integers.

#include "compiler/import/KnownValues.h"

#include <cmath>

using namespace mlir;
using namespace corbel::graph;

namespace corbel::importer {
namespace {

/// Reading this many elements takes well under a millisecond.
constexpr int64_t maxEvaluatedElements = 1 << 16;
/// A size times a scale with this denominator still fits a float's 24 bits, up to a size of 2^14.
constexpr int64_t maxDenominator = 1 << 10;
/// Repeated squaring grows an expression exponentially. Past this it is computed at run time.
constexpr int64_t maxComplexity = 256;
/// Index tensors are a range and a few steps of arithmetic, each of which can branch.
constexpr int maxFormulaDepth = 6;

/// Whether sizes are computed in this type. They are taken to fit it exactly.
bool holdsSizes(Type type) {
  return type.isInteger(1) || type.isSignlessInteger(32) || type.isSignlessInteger(64) ||
         type.isF32() || type.isF64();
}

/// Whether an int32 with this formula may well wrap, as a hash does. Sizes have smaller factors.
bool mayWrap(Expr value) {
  constexpr unsigned factorBits = 25;
  if (llvm::isInt<32>(value.range().low) && llvm::isInt<32>(value.range().high))
    return false;
  bool isOpen = false;
  value.forEachVariable([&](const Atom &atom) {
    isOpen |= atom.kind == Atom::Kind::Symbol || !atom.extent || !atom.extent->isConstant();
  });
  auto isLarge = [](const Term &term) { return !llvm::isInt<factorBits>(term.coefficient); };
  return !isOpen || !llvm::isInt<factorBits>(value.offset()) ||
         llvm::any_of(value.terms(), isLarge);
}

std::optional<int64_t> smallSize(Value tensor) {
  if (!typeOf(tensor).getStaticShape())
    return std::nullopt;
  int64_t size = typeOf(tensor).getNumElements().offset();
  return size >= 0 && size <= KnownValues::maxElements ? std::optional(size) : std::nullopt;
}

std::optional<Fraction> exactFraction(double value) {
  for (int64_t denominator = 1; denominator <= maxDenominator; denominator *= 2)
    if (double scaled = value * double(denominator);
        std::abs(scaled) <= double(Expr::maxSymbolValue) && scaled == std::trunc(scaled))
      return Fraction{int64_t(scaled), denominator};
  return std::nullopt;
}

/// A quotient by another number than a power of two has been rounded. That never carries it past an
/// integer, so its floor and ceiling are still known, but nothing else is.
bool isExact(const Fraction &value) { return llvm::isPowerOf2_64(value.denominator); }

Expr combine(Combiner combiner, Expr a, Expr b) {
  if (combiner == Combiner::Sum || combiner == Combiner::Product)
    return combiner == Combiner::Sum ? a + b : a * b;
  return combiner == Combiner::Min ? min(a, b) : max(a, b);
}

} // namespace

std::optional<Fraction> simplestFraction(double value, Type type) {
  // Leaves room to multiply a term by a size and by another term.
  constexpr double maxTerm = 1 << 24;
  if (!(std::abs(value) <= maxTerm))
    return std::nullopt;
  // The convergents of the continued fraction.
  std::array<double, 2> previous{1, 0}, current{std::floor(value), 1};
  for (double rest = value;
       FloatAttr::get(type, current[0] / current[1]).getValueAsDouble() != value;) {
    rest = 1 / (rest - std::floor(rest));
    std::array next{std::floor(rest) * current[0] + previous[0],
                    std::floor(rest) * current[1] + previous[1]};
    if (!(std::abs(next[0]) <= maxTerm && next[1] <= maxTerm))
      break;
    previous = std::exchange(current, next);
  }
  return Fraction{int64_t(current[0]), int64_t(current[1])};
}

KnownValues::Scope::Scope(KnownValues &known)
    : known(known), analyzed(known.facts.size()), lowerBounds(known.lowerBounds),
      bound(known.bound) {}

KnownValues::Scope::~Scope() {
  while (known.facts.size() > analyzed)
    known.facts.pop_back();
  known.lowerBounds = std::move(lowerBounds);
  known.bound = std::move(bound);
}

KnownValues::Origin KnownValues::originOf(Value tensor, int64_t offset) {
  while (true) {
    Index index = delinearize(offset, shapeOf(tensor));
    Value source;
    if (auto view = tensor.getDefiningOp<ViewOp>()) {
      source = view.getSource();
      index = applyMap(view.getMap(), index);
    } else if (auto concat = tensor.getDefiningOp<ConcatOp>()) {
      Expr &position = index[concat.getAxis()];
      for (Value part : concat.getInputs()) {
        source = part;
        if (isLess(position, shapeOf(part)[concat.getAxis()]) != Answer::No)
          break;
        position += -shapeOf(part)[concat.getAxis()];
      }
    }
    if (!source || !typeOf(source).getStaticShape() ||
        !linearize(index, shapeOf(source)).isConstant())
      return {tensor, offset};
    offset = linearize(index, shapeOf(source)).offset();
    tensor = source;
  }
}

void KnownValues::assume(Expr value) {
  auto entry = lowerBounds.try_emplace(value - value.offset(), -value.offset()).first;
  entry->second = std::max(entry->second, -value.offset());
}

bool KnownValues::isNonNegative(Expr value) const {
  auto entry = lowerBounds.find(value - value.offset());
  return (entry != lowerBounds.end() && entry->second >= -value.offset()) ||
         corbel::isNonNegative(value);
}

Expr KnownValues::less(Expr a, Expr b) const {
  if (Answer answer = isLess(a, b); answer != Answer::Unknown)
    return answer == Answer::Yes;
  if (isNonNegative(a - b))
    return 0;
  return isNonNegative(b - a - 1) ? 1 : min(max(b - a, 0), 1);
}

std::optional<Expr> KnownValues::truncate(Expr a, Expr b) const {
  if (b.range().high < 0)
    return truncate(-a, -b);
  if (!isNonNegative(b))
    return std::nullopt;
  return isNonNegative(a) ? floorDiv(a, b) : floorDiv(max(a, 0), b) - floorDiv(max(-a, 0), b);
}

std::optional<Fraction> KnownValues::apply(MapOp op, ArrayRef<Fraction> operands) const {
  std::optional<Fraction> result = applyExactly(op, operands);
  bool wraps = result && elementTypeOf(op).isInteger(32) && mayWrap(result->numerator);
  return wraps ? std::nullopt : result;
}

std::optional<Fraction> KnownValues::applyExactly(MapOp op, ArrayRef<Fraction> operands) const {
  Type from = elementTypeOf(op.getInputs().back()), to = op.getType().getElementType();
  Fraction first = operands.front(), last = operands.back();
  auto whole = [](std::optional<Expr> value) {
    return value ? std::optional(Fraction{*value}) : std::nullopt;
  };
  auto differ = [&](Expr a, Expr b) { return less(a, b) + less(b, a); };

  switch (op.getKind()) {
  case MapKind::Floor:
    return whole(floorDiv(first.numerator, first.denominator));
  case MapKind::Ceil:
    return whole(ceilDiv(first.numerator, first.denominator));
  case MapKind::Cast:
    if (to.isInteger(1))
      return whole(differ(first.numerator, 0));
    return to.isInteger() ? whole(truncate(first.numerator, first.denominator)) : first;
  default:
    if (!llvm::all_of(operands, isExact))
      return std::nullopt;
  }

  // The last two operands, over a common denominator.
  Fraction other = operands[operands.size() == 3 ? 1 : 0];
  int64_t unit = std::max(other.denominator, last.denominator);
  Expr a = other.numerator * (unit / other.denominator);
  Expr b = last.numerator * (unit / last.denominator);
  switch (op.getKind()) {
  case MapKind::Neg:
    return Fraction{-a, unit};
  case MapKind::Abs:
    return Fraction{max(a, -a), unit};
  case MapKind::Add:
    return Fraction{a + b, unit};
  case MapKind::Sub:
    return Fraction{a - b, unit};
  case MapKind::Mul:
    return Fraction{first.numerator * last.numerator, first.denominator * last.denominator};
  case MapKind::Div:
    if (from.isInteger())
      return whole(truncate(a, b));
    return b.isConstant() && b.offset() > 0 ? std::optional(Fraction{a, b.offset()}) : std::nullopt;
  case MapKind::Rem:
    if (!isNonNegative(a) || !isNonNegative(b - 1))
      return std::nullopt;
    return Fraction{mod(a, b), unit};
  case MapKind::Min:
    return Fraction{min(a, b), unit};
  case MapKind::Max:
    return Fraction{max(a, b), unit};
  case MapKind::And:
    return from.isInteger(1) ? whole(min(a, b)) : std::nullopt;
  case MapKind::Or:
    return from.isInteger(1) ? whole(max(a, b)) : std::nullopt;
  case MapKind::Xor:
    return from.isInteger(1) ? whole(differ(a, b)) : std::nullopt;
  case MapKind::Eq:
    return whole(1 - differ(a, b));
  case MapKind::Ne:
    return whole(differ(a, b));
  case MapKind::Lt:
    return whole(less(a, b));
  case MapKind::Le:
    return whole(1 - less(b, a));
  case MapKind::Select:
    return Fraction{b + first.numerator * (a - b), unit};
  default:
    return std::nullopt;
  }
}

std::optional<KnownValues::Elements> KnownValues::interpret(Operation *op) {
  Value result = op->getResult(0);
  std::optional<int64_t> size = smallSize(result);
  if (!size || !holdsSizes(elementTypeOf(result)))
    return std::nullopt;
  if (llvm::any_of(op->getOperands(), [&](Value operand) {
        return !facts[operand].isConstant && !facts[operand].elements;
      }))
    return std::nullopt;
  SmallVector<Elements> operands;
  for (Value operand : op->getOperands()) {
    std::optional<Elements> elements = elementsOf(operand);
    if (!elements)
      return std::nullopt;
    operands.push_back(std::move(*elements));
  }

  using Element = std::optional<Fraction>;
  auto read = [&](unsigned operand, IndexRef index) -> Element {
    ShapeRef shape = shapeOf(op->getOperand(operand));
    for (auto [position, extent] : llvm::zip_equal(index, shape))
      if (!position.isConstant() || uint64_t(position.offset()) >= uint64_t(extent.offset()))
        return std::nullopt;
    return operands[operand][linearize(index, shape).offset()];
  };
  auto elementAt = [&](int64_t offset, Index index) -> Element {
    if (auto iota = dyn_cast<IotaOp>(op))
      return Fraction{iota.getValue().at(index)};
    if (auto view = dyn_cast<ViewOp>(op))
      return read(0, applyMap(view.getMap(), index));
    if (auto map = dyn_cast<MapOp>(op))
      return apply(map, llvm::map_to_vector(operands, [&](auto &all) { return all[offset]; }));
    if (auto concat = dyn_cast<ConcatOp>(op)) {
      for (auto [operand, input] : llvm::enumerate(concat.getInputs())) {
        if (Element element = read(operand, index))
          return element;
        index[concat.getAxis()] += -shapeOf(input)[concat.getAxis()];
      }
    }
    if (auto pad = dyn_cast<PadOp>(op); pad && isa<IntegerAttr>(pad.getFill())) {
      for (auto [position, low] : llvm::zip_equal(index, pad.getLow()))
        if (position += -low; !position.isConstant())
          return std::nullopt;
      APInt fill = cast<IntegerAttr>(pad.getFill()).getValue();
      return read(0, index).value_or(
          Fraction{fill.getBitWidth() == 1 ? fill.isOne() : fill.getSExtValue()});
    }
    if (auto gather = dyn_cast<GatherOp>(op)) {
      Index chosen;
      for (auto [number, axis] : llvm::enumerate(gather.getAxes())) {
        Expr position = operands[number + 1][offset].numerator;
        chosen.push_back(position + less(position, 0) * shapeOf(gather.getSource())[axis]);
      }
      return read(0,
                  corbel::interleave(gather.getAxes(), chosen, applyMap(gather.getMap(), index)));
    }
    auto reduce = dyn_cast<ReduceOp>(op);
    if (!reduce || !elementTypeOf(result).isInteger())
      return std::nullopt;
    Shape reduced = permute(shapeOf(reduce.getSource()), reduce.getAxes());
    Element total;
    for (int64_t step : llvm::seq(product(reduced).offset())) {
      Element next =
          read(0, corbel::interleave(reduce.getAxes(), delinearize(step, reduced), index));
      if (!next)
        return std::nullopt;
      total =
          total ? Fraction{combine(reduce.getCombiner(), total->numerator, next->numerator)} : next;
      if (total->numerator.complexity() > maxComplexity)
        return std::nullopt;
    }
    return total;
  };

  Elements elements;
  for (int64_t offset : llvm::seq(*size)) {
    Element element = elementAt(offset, delinearize(offset, shapeOf(result)));
    if (!element || element->denominator > maxDenominator ||
        element->numerator.complexity() > maxComplexity)
      return std::nullopt;
    elements.push_back(*element);
  }
  return elements;
}

void KnownValues::analyze(Value tensor) {
  // A worklist, because a chain of operations can be longer than the stack is deep.
  SmallVector<Value> pending{tensor};
  while (!pending.empty()) {
    Value value = pending.back();
    Operation *op = value.getDefiningOp();
    if (!op || isStep(op) || facts.contains(value)) {
      facts.try_emplace(pending.pop_back_val());
      continue;
    }
    size_t before = pending.size();
    llvm::copy_if(op->getOperands(), std::back_inserter(pending),
                  [&](Value operand) { return !facts.contains(operand); });
    if (pending.size() > before)
      continue;
    bool isConstant =
        (isa<ConstantOp>(op) || isEvaluable(op)) &&
        llvm::all_of(op->getOperands(), [&](Value operand) { return facts[operand].isConstant; });
    Facts found{isConstant, isConstant ? std::nullopt : interpret(op)};
    facts[value] = std::move(found);
  }
}

bool KnownValues::isConstant(Value tensor) {
  analyze(tensor);
  return facts[tensor].isConstant;
}

std::optional<HostTensor> KnownValues::constant(Value tensor) {
  if (!isConstant(tensor) || typeOf(tensor).getNumElements().offset() > maxEvaluatedElements)
    return std::nullopt;
  return evaluate(tensor, maxEvaluatedElements);
}

std::optional<KnownValues::Elements> KnownValues::elementsOf(Value tensor) {
  analyze(tensor);
  if (facts[tensor].elements || !smallSize(tensor))
    return facts[tensor].elements;
  std::optional<HostTensor> host = constant(tensor);
  if (!host)
    return std::nullopt;
  Elements elements;
  for (int64_t offset : llvm::seq(host->size())) {
    std::optional<Fraction> element = elementTypeOf(tensor).isInteger()
                                          ? Fraction{host->integerAt(offset)}
                                          : exactFraction(host->floatAt(offset));
    if (!element)
      return std::nullopt;
    elements.push_back(*element);
  }
  return facts[tensor].elements = elements;
}

std::optional<Index> KnownValues::integers(Value tensor) {
  if (!elementTypeOf(tensor).isInteger() || !smallSize(tensor))
    return std::nullopt;
  std::optional<Elements> elements = elementsOf(tensor);
  if (!elements)
    return std::nullopt;
  return llvm::map_to_vector<4>(*elements, [](Fraction element) { return element.numerator; });
}

std::optional<Expr> KnownValues::element(Value tensor, int64_t offset) {
  Origin origin = originOf(tensor, offset);
  if (std::optional<Index> elements = integers(origin.first))
    return (*elements)[origin.second];
  std::optional<HostTensor> host = constant(origin.first);
  return host ? std::optional<Expr>(host->integerAt(origin.second)) : std::nullopt;
}

std::optional<Expr> KnownValues::formula(Value tensor, int depth) {
  Type type = elementTypeOf(tensor);
  if (depth > maxFormulaDepth || !(type.isSignlessInteger(32) || type.isSignlessInteger(64)))
    return std::nullopt;
  if (auto iota = tensor.getDefiningOp<IotaOp>())
    return iota.getValue();
  if (auto splat = tensor.getDefiningOp<SplatOp>())
    return cast<IntegerAttr>(splat.getValue()).getInt();
  if (std::optional<Index> elements = integers(tensor))
    return asProgression(shapeOf(tensor), [&](int64_t offset) { return (*elements)[offset]; });
  if (std::optional<HostTensor> host = constant(tensor))
    return asProgression(shapeOf(tensor), [&](int64_t offset) { return host->integerAt(offset); });

  if (auto view = tensor.getDefiningOp<ViewOp>())
    return formulaAt(view.getSource(), Index(view.getMap()), depth + 1);
  auto map = tensor.getDefiningOp<MapOp>();
  if (!map)
    return std::nullopt;
  SmallVector<Fraction> operands;
  for (Value operand : map.getInputs()) {
    std::optional<Expr> value = formula(operand, depth + 1);
    if (!value)
      return std::nullopt;
    operands.push_back({*value});
  }
  std::optional<Fraction> result = apply(map, operands);
  return result ? std::optional(result->numerator) : std::nullopt;
}

std::optional<Expr> KnownValues::formulaAt(Value tensor, Index index, int depth) {
  // The indices of GatherND are columns, which are joined and then read one at a time.
  if (auto concat = tensor.getDefiningOp<ConcatOp>()) {
    Expr &position = index[concat.getAxis()];
    for (Value part : concat.getInputs()) {
      Expr size = shapeOf(part)[concat.getAxis()];
      Answer isInside = isLess(position, size);
      if (isInside == Answer::Unknown)
        return std::nullopt;
      tensor = part;
      if (isInside == Answer::Yes)
        break;
      position += -size;
    }
  }
  std::optional<Expr> whole = formula(tensor, depth);
  return whole ? std::optional(recombine(whole->at(index))) : std::nullopt;
}

} // namespace corbel::importer
