// Carries an estimate forwards through each operation.

#include "compiler/precision/Estimates.h"

#include "compiler/constants/Elements.h"
#include "compiler/constants/Evaluate.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace corbel::graph;

namespace corbel {
namespace {

using Kind = Estimate::Kind;
using simplify::Access;
using simplify::floatSplatOf;

/// A sixteenth of f16's range, and less than the smallest mask in use, -10,000.
constexpr double largestSize = 4096;
/// f16's least normal number, below which even the largest elements lose digits.
constexpr double smallestSize = 0x1p-14;
/// The sums of a quantised product, which its two scales bring back to about 1.
constexpr double sumOfCodes = 0x1p15;
/// A constant that has to be computed and is larger than this is not looked at, and stays as it is.
constexpr int64_t maxMeasuredElements = int64_t(1) << 30;

bool isData(Estimate x) { return x.kind >= Kind::Activation; }

Estimate join(Estimate a, Estimate b) {
  return {std::max(a.kind, b.kind), std::max(a.size, b.size)};
}

/// An unbounded factor of an activation is there to scale it, as in x × 1 / sqrt(variance).
Estimate multiply(Estimate a, Estimate b) {
  Kind kind = isData(a) && isData(b) ? std::min(a.kind, b.kind) : std::max(a.kind, b.kind);
  return {kind, a.size * b.size};
}

bool isBounded(const Access &x) {
  return x.is(MapKind::Tanh) || x.is(MapKind::Erf) || x.is(MapKind::Sin) || x.is(MapKind::Cos);
}

/// Whether this is the logistic function's divisor, or another that is kept away from zero.
bool isOneOrMore(const Access &x) {
  return x.is(MapKind::Add) &&
         llvm::any_of(x.tensor.getDefiningOp()->getOperands(),
                      [](Value term) { return floatSplatOf(Access(term).tensor) >= 1; });
}

/// The largest code of a type of 8 bits or fewer.
double largestCode(Type type) {
  if (auto real = dyn_cast<FloatType>(type))
    return APFloat::getLargest(real.getFloatSemantics()).convertToDouble();
  return double(llvm::maxUIntN(type.getIntOrFloatBitWidth()));
}

double largestFinite(const HostTensor &tensor) {
  constexpr int64_t chunk = 4096;
  Type element = tensor.type.getElementType();
  int64_t bytes = bytesPerElement(element);
  std::vector<double> values;
  double largest = 0;
  for (int64_t first = 0; first < tensor.size(); first += chunk) {
    values.resize(std::min(chunk, tensor.size() - first));
    constants::load<double>(element, {const_cast<char *>(&tensor.bytes[first * bytes]), bytes},
                            values);
    for (double value : values)
      if (std::abs(value) > largest && std::isfinite(value))
        largest = std::abs(value);
  }
  return largest;
}

} // namespace

bool Estimate::fitsHalves() const {
  return (kind == Kind::Constant || kind == Kind::Activation) && size <= largestSize &&
         (size >= smallestSize || size == 0);
}

Estimates::Estimates(ModuleOp module)
    : functions(module), constants(simplify::findConstants(module)) {
  for (auto function : module.getOps<func::FuncOp>())
    if (function.isPublic())
      visit(function, llvm::map_to_vector(function.getArguments(), [&](Value x) { return of(x); }));
}

Estimate Estimates::of(Value tensor) {
  if (auto found = known.find(tensor); found != known.end())
    return found->second;
  Type element = elementTypeOf(tensor);
  Estimate estimate;
  if (element.getIntOrFloatBitWidth() <= 8)
    estimate = {isConstant(tensor) ? Kind::Constant : Kind::Activation, largestCode(element)};
  else if (isa<IntegerType>(element))
    estimate = {isConstant(tensor) ? Kind::Constant : Kind::Count};
  else if (isConstant(tensor))
    estimate = {Kind::Constant, measure(tensor)};
  return known[tensor] = estimate;
}

double Estimates::measure(Value constant) {
  if (isa<ViewOp, ConcatOp>(constant.getDefiningOp()))
    return joined(constant.getDefiningOp()->getOperands()).size;
  if (std::optional<double> number = floatSplatOf(constant))
    return std::isfinite(*number) ? std::abs(*number) : 0;
  std::optional<HostTensor> elements = evaluate(constant, maxMeasuredElements);
  return elements ? largestFinite(*elements) : HUGE_VAL;
}

Estimate Estimates::joined(ValueRange tensors) {
  Estimate all{Kind::Constant, 0};
  for (Value tensor : tensors)
    all = join(all, of(tensor));
  return all;
}

SmallVector<Estimate> Estimates::visit(func::FuncOp function, ArrayRef<Estimate> inputs) {
  for (auto [argument, estimate] : llvm::zip(function.getArguments(), inputs))
    known[argument] = estimate;
  for (Operation &op : function.front()) {
    if (auto branch = dyn_cast<IfOp>(op))
      visitCall(&op, {branch.getThenBranchAttr(), branch.getElseBranchAttr()});
    else if (auto loop = dyn_cast<LoopOp>(op))
      visitCall(&op, loop.getCalleeAttr());
    if (op.getNumResults() != 1 || isStep(&op) || isConstant(op.getResult(0)))
      continue;
    Type element = elementTypeOf(op.getResult(0));
    if (element.getIntOrFloatBitWidth() > 8) {
      Estimate estimate = isa<FloatType>(element) ? estimateFloat(&op) : estimateInteger(&op);
      known[op.getResult(0)] = estimate;
    }
  }
  return llvm::map_to_vector(function.front().getTerminator()->getOperands(),
                             [&](Value x) { return of(x); });
}

void Estimates::visitCall(Operation *op, ArrayRef<FlatSymbolRefAttr> callees) {
  auto inputs = llvm::map_to_vector(op->getOperands(), [&](Value x) { return of(x); });
  // What a loop carries is constant only the first time.
  if (isa<LoopOp>(op))
    for (Estimate &carried : MutableArrayRef(inputs).take_front(op->getNumResults()))
      carried = carried.kind == Kind::Constant ? join(carried, {}) : carried;
  for (FlatSymbolRefAttr callee : callees) {
    SmallVector<Estimate> outputs = visit(functions.lookup<func::FuncOp>(callee.getAttr()), inputs);
    for (auto [result, estimate] : llvm::zip(op->getResults(), outputs)) {
      Estimate &both = known.try_emplace(result, estimate).first->second;
      both = join(both, estimate);
    }
  }
}

/// Arithmetic on quantised codes is data, whose zero points do not change its size. All else
/// counts.
Estimate Estimates::estimateInteger(Operation *op) {
  if (isa<MatMulOp, ConvOp>(op))
    return {Kind::Activation, sumOfCodes};
  Estimate codes{Kind::Count, 0};
  if (isa<MapOp, ViewOp, PadOp, ConcatOp, PackOp>(op))
    for (Value operand : op->getOperands())
      if (isa<IntegerType>(elementTypeOf(operand)) && !elementTypeOf(operand).isInteger(1) &&
          isData(of(operand)))
        codes = join(codes, of(operand));
  return isData(codes) ? codes : Estimate{Kind::Count};
}

Estimate Estimates::estimateFloat(Operation *op) {
  return TypeSwitch<Operation *, Estimate>(op)
      .Case([&](MapOp map) { return estimateMap(map); })
      .Case([&](SplatOp splat) { return Estimate{Kind::Constant, measure(splat)}; })
      .Case<ViewOp, PackOp>([&](auto) { return of(op->getOperand(0)); })
      .Case([&](GatherOp gather) {
        Estimate table = of(gather.getSource());
        return table.kind == Kind::Constant ? Estimate{Kind::Activation, table.size} : table;
      })
      .Case([&](PadOp pad) {
        double fill = std::abs(cast<FloatAttr>(pad.getFill()).getValueAsDouble());
        return join(of(pad.getSource()), {Kind::Constant, std::isfinite(fill) ? fill : 0});
      })
      .Case([&](ConcatOp concat) { return joined(concat.getInputs()); })
      .Case([&](ScatterOp scatter) { return joined({scatter.getTarget(), scatter.getUpdates()}); })
      .Case<ReduceOp, WindowOp>([&](auto combining) {
        Estimate terms = of(combining.getSource());
        return combining.getCombiner() == Combiner::Product ? join(terms, {Kind::Unbounded})
                                                            : terms;
      })
      .Case([&](ScanOp scan) { return join(of(scan.getSource()), {Kind::Unbounded}); })
      .Case<MatMulOp, ConvOp>([&](auto) {
        Estimate left = of(op->getOperand(0)), right = of(op->getOperand(1));
        if (isMinifloat(elementTypeOf(op->getOperand(0))))
          return Estimate{Kind::Activation, left.size * right.size};
        // Weights are trained to give results of a moderate size, if they are given the same.
        bool isModerate = Estimate{Kind::Constant, left.size}.fitsHalves() &&
                          Estimate{Kind::Constant, right.size}.fitsHalves();
        return Estimate{Kind::Activation, isModerate ? 1 : left.size * right.size};
      })
      .Case([&](AttentionOp attention) { return join(of(attention.getValue()), {.size = 0}); })
      .Default(Estimate());
}

Estimate Estimates::estimateMap(MapOp op) {
  Value x = op.getInputs().front(), y = op.getInputs().back();
  switch (op.getKind()) {
  case MapKind::Tanh:
  case MapKind::Erf:
  case MapKind::Sin:
  case MapKind::Cos:
  case MapKind::Log:
    return {};
  case MapKind::Exp:
  case MapKind::Pow:
  case MapKind::Bitcast:
    return {Kind::Unbounded};
  case MapKind::Sqrt:
    return {of(x).kind, std::sqrt(of(x).size)};
  case MapKind::Mul:
    if (Access(x) == Access(y) && !isBounded(Access(x)))
      return {Kind::Unbounded, of(x).size * of(x).size};
    return multiply(of(x), of(y));
  case MapKind::Div:
    return estimateQuotient(x, y);
  case MapKind::Min:
  case MapKind::Max:
    // A limit on the far side of zero makes nothing larger.
    for (auto [limit, other] : {std::pair{x, y}, {y, x}})
      if (auto number = floatSplatOf(Access(limit).tensor);
          number && (*number > 0) == (op.getKind() == MapKind::Min))
        return of(other);
    return joined({x, y});
  case MapKind::Select: {
    Estimate yes = of(op.getInputs()[1]), no = of(y), either = join(yes, no);
    // An unbounded branch beside a bounded one is taken where it is safe, as in ELU.
    return {multiply(yes, no).kind, either.size};
  }
  default:
    return joined(op.getInputs());
  }
}

Estimate Estimates::estimateQuotient(Value dividend, Value divisor) {
  Estimate above = of(dividend), below = of(divisor);
  if (!isData(below)) {
    // Of a tensor of constants only the largest is known, and dividing by it shrinks the most.
    return {std::max(above.kind, below.kind),
            below.size == 0 ? above.size : above.size / below.size};
  }
  // Data is divided by data to normalise it.
  if (isData(above))
    return {};
  return {isOneOrMore(Access(divisor)) ? Kind::Activation : Kind::Unbounded, above.size};
}

} // namespace corbel
