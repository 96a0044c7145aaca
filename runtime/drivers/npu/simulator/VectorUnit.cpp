// The functions of the vector unit. Each reads its sources whole, computes in place of the first,
// and writes that.

#include "runtime/drivers/npu/simulator/VectorUnit.h"

#include "runtime/drivers/npu/simulator/Integers.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace corbel::npu {
namespace {

using enum VectorOp;

bool isSpecial(VectorOp op) { return op == Div || (op >= Rem && op <= Mod) || op >= Sqrt; }

/// Dense sources, of which the first takes the result. Those that a function lacks are `a` too.
template <typename Number> struct Lanes {
  Number *a;
  const Number *b, *c;
  int64_t count;

  void each(auto function) const {
    for (int64_t lane = 0, end = count; lane < end; ++lane)
      a[lane] = static_cast<Number>(function(a[lane], b[lane], c[lane]));
  }
};

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define FUNCTION(op, value)                                                                        \
  case op:                                                                                         \
    return lanes.each([&](auto a, auto b, auto c) { return value; })

void apply(VectorOp op, Type, Lanes<float> lanes) {
  switch (op) {
    FUNCTION(Add, a + b);
    FUNCTION(Sub, a - b);
    FUNCTION(Mul, a * b);
    FUNCTION(Div, a / b);
    FUNCTION(Min, std::isnan(a) || b >= a ? a : b);
    FUNCTION(Max, std::isnan(a) || b <= a ? a : b);
    FUNCTION(Equal, a == b);
    FUNCTION(NotEqual, a != b);
    FUNCTION(Less, a < b);
    FUNCTION(LessEqual, a <= b);
    FUNCTION(MultiplyAdd, a * b + c);
    FUNCTION(Select, c != 0 ? a : b);
    FUNCTION(MinNumber, std::isnan(a) || b < a ? b : a);
    FUNCTION(MaxNumber, std::isnan(a) || b > a ? b : a);
    FUNCTION(Negate, -a);
    FUNCTION(Abs, std::abs(a));
    FUNCTION(Floor, std::floor(a));
    FUNCTION(Ceil, std::ceil(a));
    FUNCTION(RoundEven, std::nearbyint(a));
    FUNCTION(Sqrt, std::sqrt(a));
    FUNCTION(Exp, std::exp(a));
    FUNCTION(Log, std::log(a));
    FUNCTION(Tanh, std::tanh(a));
    FUNCTION(Erf, std::erf(a));
    FUNCTION(Sin, std::sin(a));
    FUNCTION(Cos, std::cos(a));
    FUNCTION(Pow, std::pow(a, b));
  default:
    return; // Move, since a decoded program has no function of integers here.
  }
}

void applyWide(VectorOp op, Type type, Lanes<int64_t> lanes) {
  bool hasSign = isSigned(type);
  int64_t shiftMask = 8 * bytesOf(type) - 1;
  auto bits = [](int64_t number) { return static_cast<uint64_t>(number); };
  auto less = [&](int64_t a, int64_t b) { return hasSign ? a < b : bits(a) < bits(b); };
  if (!hasSign && (op == FloorDiv || op == Mod))
    op = op == Mod ? Rem : Div;
  switch (op) {
    FUNCTION(Add, a + b);
    FUNCTION(Sub, a - b);
    FUNCTION(Mul, a * b);
    FUNCTION(Div, hasSign || b == 0 ? bits(divide(a, b)) : bits(a) / bits(b));
    FUNCTION(Min, less(b, a) ? b : a);
    FUNCTION(Max, less(a, b) ? b : a);
    FUNCTION(Equal, a == b);
    FUNCTION(NotEqual, a != b);
    FUNCTION(Less, less(a, b));
    FUNCTION(LessEqual, !less(b, a));
    FUNCTION(MultiplyAdd, a * b + c);
    FUNCTION(Select, c != 0 ? a : b);
    FUNCTION(Rem, hasSign || b == 0 ? bits(remainder(a, b)) : bits(a) % bits(b));
    FUNCTION(FloorDiv, floorDivide(a, b));
    FUNCTION(Mod, modulo(a, b));
    FUNCTION(And, a & b);
    FUNCTION(Or, a | b);
    FUNCTION(Xor, a ^ b);
    FUNCTION(ShiftLeft, a << (b & shiftMask));
    FUNCTION(ShiftRight, hasSign ? bits(a >> (b & shiftMask)) : bits(a) >> (b & shiftMask));
  default:
    return;
  }
}

#undef FUNCTION

void apply(VectorOp op, Type type, Lanes<int64_t> lanes) {
  applyWide(op, type, lanes);
  if (bytesOf(type) < 8)
    lanes.each([&](int64_t a, int64_t, int64_t) { return wrap(a, type); });
}

/// What a reduction of nothing gives.
template <typename Number> Number identityOf(VectorOp op, Type type) {
  if (op == Add || op == Or || op == Mul)
    return op == Mul;
  if constexpr (std::floating_point<Number>)
    return op == Min || op == MinNumber ? INFINITY : -INFINITY;
  int64_t least = isSigned(type) ? INT64_MIN >> (64 - 8 * bytesOf(type)) : 0;
  return static_cast<Number>(op == Max ? least : wrap(op == And ? -1 : ~least, type));
}

void store(Scratchpad &memory, const Matrix &matrix, const float *numbers, Type) {
  memory.write(matrix, numbers);
}

void store(Scratchpad &memory, const Matrix &matrix, const int64_t *numbers, Type type) {
  memory.write(matrix, numbers, type);
}

} // namespace

Occupancy scheduleVector(const Machine::Vector &unit, const Instruction &instruction,
                         const Operation &operation, Cycles now) {
  int64_t elements = std::max(operation.result.elements(), operation.sources[0].elements());
  int64_t cycles = ceilDivide(elements, unit.lanes), latency = unit.latency;
  Type type = operation.result.isEmpty() ? operation.sources[0].type : operation.result.type;
  if (const auto *map = std::get_if<Map>(&instruction)) {
    type = map->type;
    cycles *= isSpecial(map->op) ? unit.specialCycles : 1;
  } else if (const auto *reduce = std::get_if<Reduce>(&instruction)) {
    type = reduce->type;
    latency += std::bit_width(static_cast<uint64_t>(unit.lanes - 1)); // The tree across the lanes.
  }
  Cycles end = now + static_cast<Cycles>(bytesOf(type) == 8 ? 2 * cycles : cycles);
  return {now, end, end + static_cast<Cycles>(latency)};
}

template <typename Number> Number *VectorUnit::room(size_t slot, int64_t count) {
  std::vector<Number> &numbers = std::get<Slots<Number>>(slots)[slot];
  numbers.resize(std::max<size_t>(numbers.size(), count));
  return numbers.data();
}

template <typename Number>
Number *VectorUnit::fetch(size_t slot, const Scratchpad &memory, const Matrix &matrix, Type type) {
  Number *numbers = room<Number>(slot, matrix.elements());
  if constexpr (std::floating_point<Number>)
    memory.read(matrix, numbers, matrix.columns);
  else
    memory.read(matrix, numbers, type);
  return numbers;
}

/// Only zero of any type is zero as a float.
template <typename Number>
void VectorUnit::fetchTruths(const Scratchpad &memory, const Matrix &matrix, Number *truths) {
  const float *numbers = fetch<float>(3, memory, matrix, Type::F32);
  std::transform(numbers, numbers + matrix.elements(), truths,
                 [](float number) { return static_cast<Number>(number != 0); });
}

template <typename Number>
void VectorUnit::map(Scratchpad &memory, const Map &map, const Operation &operation) {
  int64_t count = operation.result.elements();
  std::array<Number *, 3> sources = {};
  for (size_t index = 0; index < sources.size(); ++index) {
    const Matrix &source = operation.sources[index];
    if (index >= map.sources.size())
      sources[index] = sources[0];
    else if (map.op == Select && index == 2)
      fetchTruths(memory, source, sources[index] = room<Number>(index, count));
    else
      sources[index] = fetch<Number>(index, memory, source, map.type);
  }
  apply(map.op, map.type, Lanes<Number>{sources[0], sources[1], sources[2], count});
  store(memory, operation.result, sources[0], map.type);
}

/// Folds the last half of the lines onto the first, until one is left: a pairwise sum.
template <typename Number>
void VectorUnit::reduce(Scratchpad &memory, const Reduce &reduce, const Operation &operation) {
  Matrix source = reduce.alongRows ? operation.sources[0].transposed() : operation.sources[0];
  int64_t width = source.columns;
  Number *numbers = fetch<Number>(0, memory, source, reduce.type);
  if (source.rows == 0)
    std::fill_n(numbers = room<Number>(0, width), width,
                identityOf<Number>(reduce.op, reduce.type));
  for (int64_t lines = source.rows; lines > 1; lines -= lines / 2) {
    const Number *last = numbers + (lines - lines / 2) * width;
    apply(reduce.op, reduce.type, Lanes<Number>{numbers, last, last, lines / 2 * width});
  }
  store(memory, operation.result, numbers, reduce.type);
}

uint32_t VectorUnit::execute(Scratchpad &memory, const Instruction &instruction,
                             const Operation &operation) {
  const Matrix &result = operation.result, &source = operation.sources[0];
  if (const auto *x = std::get_if<Map>(&instruction)) {
    isFloat(x->type) ? map<float>(memory, *x, operation) : map<int64_t>(memory, *x, operation);
  } else if (const auto *x = std::get_if<Reduce>(&instruction)) {
    isFloat(x->type) ? reduce<float>(memory, *x, operation)
                     : reduce<int64_t>(memory, *x, operation);
  } else if (const auto *x = std::get_if<Check>(&instruction)) {
    const float *numbers = fetch<float>(0, memory, source, Type::F32);
    if (std::any_of(numbers, numbers + source.elements(), [](float number) { return number != 0; }))
      return x->code;
  } else {
    auto [start, rowStep, columnStep] = operation.numbers;
    auto *numbers = room<int64_t>(0, result.elements());
    for (int64_t row = 0; row < result.rows; ++row)
      for (int64_t column = 0; column < result.columns; ++column)
        numbers[row * result.columns + column] = start + row * rowStep + column * columnStep;
    memory.write(result, numbers, Type::I64);
  }
  return 0;
}

} // namespace corbel::npu
