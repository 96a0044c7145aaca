// Interval arithmetic on a shape program, forwards and backwards, and a walk of a plan with it.

#include "runtime/executor/Ranges.h"

#include "runtime/artifact/Steps.h"

#include <map>
#include <utility>

namespace corbel::runtime {

using artifact::ShapeOp;
using artifact::ShapeValue;
using Wide = __int128;

static constexpr Range nonNegative = {0, INT64_MAX}, negative = {INT64_MIN, -1};

/// Loops are followed round by round, which bounds what grows in them, until this many values have
/// been computed: about a tenth of a second. After that, what still grows has no bound.
static constexpr size_t explorationBudget = size_t{1} << 24;

static Range clamped(Wide low, Wide high) {
  if (low > INT64_MAX || high < INT64_MIN)
    return {};
  return {static_cast<int64_t>(std::max<Wide>(low, INT64_MIN)),
          static_cast<int64_t>(std::min<Wide>(high, INT64_MAX))};
}

static Range hull(Range a, Range b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

static Range intersection(Range a, Range b) {
  Range both = {std::max(a.low, b.low), std::min(a.high, b.high)};
  return both.isEmpty() ? Range() : both;
}

static Wide floorDiv(Wide a, Wide b) { return a / b - (a % b != 0 && (a < 0) != (b < 0)); }

/// For a function that is monotonic in each operand.
static Range atCorners(Range a, Range b, Wide (*function)(Wide, Wide)) {
  if (b.isEmpty())
    return {};
  auto [low, high] = std::minmax({function(a.low, b.low), function(a.low, b.high),
                                  function(a.high, b.low), function(a.high, b.high)});
  return clamped(low, high);
}

static Range apply(ShapeOp op, Range a, Range b) {
  if (a.isEmpty() || b.isEmpty())
    return {};
  switch (op) {
  case ShapeOp::Add:
    return clamped(Wide(a.low) + b.low, Wide(a.high) + b.high);
  case ShapeOp::Mul:
    return atCorners(a, b, [](Wide x, Wide y) { return x * y; });
  case ShapeOp::FloorDiv:
    return hull(atCorners(a, intersection(b, negative), floorDiv),
                atCorners(a, intersection(b, {1, INT64_MAX}), floorDiv));
  case ShapeOp::Mod:
    if (a.low >= 0 && a.high < b.low)
      return a;
    return {b.low < 0 ? b.low + 1 : 0,
            b.high > 0 ? std::min(a.low >= 0 ? a.high : INT64_MAX, b.high - 1) : 0};
  case ShapeOp::Min:
    return {std::min(a.low, b.low), std::min(a.high, b.high)};
  default:
    return {std::max(a.low, b.low), std::max(a.high, b.high)};
  }
}

/// What one operand can be, given the result and the other operand.
static Range invert(ShapeOp op, Range result, Range other, bool isLeft) {
  Wide constant = other.low == other.high ? other.low : 0;
  if (op == ShapeOp::Add)
    return clamped(Wide(result.low) - other.high, Wide(result.high) - other.low);
  if (op == ShapeOp::Mul && constant != 0)
    return clamped(-floorDiv(constant > 0 ? result.low : result.high, -constant),
                   floorDiv(constant > 0 ? result.high : result.low, constant));
  if (op == ShapeOp::FloorDiv && isLeft && constant > 0)
    return clamped(result.low * constant, result.high * constant + constant - 1);
  if (op == ShapeOp::Min)
    return {result.low, other.low > result.high ? result.high : INT64_MAX};
  if (op == ShapeOp::Max)
    return {other.high < result.low ? result.low : INT64_MIN, result.high};
  return {INT64_MIN, INT64_MAX};
}

Ranges::Ranges(const artifact::EntryPointT &entry)
    : entry(&entry), values(entry.shapeProgram.size()) {
  for (bool isInputSymbol : findInputSymbols(entry))
    symbols.push_back(isInputSymbol ? nonNegative : Range());
  evaluate();
  for (const auto &requirement : entry.requirements)
    if (!assume(requirement->value, nonNegative))
      std::ranges::fill(symbols, Range());
  evaluate();
}

void Ranges::evaluate() {
  for (size_t index = 0; index < values.size(); ++index) {
    const ShapeValue &value = entry->shapeProgram[index];
    if (value.op() == ShapeOp::Constant)
      values[index] = {value.immediate(), value.immediate()};
    else if (value.op() == ShapeOp::Symbol)
      values[index] = symbols[value.immediate()];
    else
      values[index] = apply(value.op(), values[value.lhs()], values[value.rhs()]);
  }
}

void Ranges::bind(std::span<const uint32_t> targets, std::span<const Range> ranges) {
  for (size_t index = 0; index < targets.size(); ++index)
    symbols[targets[index]] = ranges[index];
  evaluate();
}

/// Returns whether that is news.
bool Ranges::narrow(uint32_t value, Range range) {
  Range narrower = intersection(values[value], range);
  return std::exchange(values[value], narrower) != narrower;
}

bool Ranges::assume(uint32_t assumed, Range range) {
  if (!narrow(assumed, range))
    return !values[assumed].isEmpty();
  std::vector<bool> isNews(assumed + 1);
  isNews[assumed] = true;
  // Operands come before their users, so one sweep takes the news down to the symbols.
  for (size_t index = assumed + 1; index-- > 0;) {
    const ShapeValue &value = entry->shapeProgram[index];
    Range result = values[index];
    if (!isNews[index])
      continue;
    if (result.isEmpty())
      return false;
    if (value.op() == ShapeOp::Symbol) {
      symbols[value.immediate()] = result;
      continue;
    }
    if (narrow(value.lhs(), invert(value.op(), result, values[value.rhs()], true)))
      isNews[value.lhs()] = true;
    if (narrow(value.rhs(), invert(value.op(), result, values[value.lhs()], false)))
      isNews[value.rhs()] = true;
  }
  evaluate();
  return true;
}

void Ranges::join(const Ranges &other) {
  std::ranges::transform(symbols, other.symbols, symbols.begin(), hull);
  evaluate();
}

bool Ranges::widen(const Ranges &other) {
  std::vector<Range> before = symbols;
  std::ranges::transform(before, other.symbols, symbols.begin(), [](Range old, Range next) {
    if (old.isEmpty())
      return next;
    return Range{next.low < old.low ? INT64_MIN : old.low,
                 next.high > old.high ? INT64_MAX : old.high};
  });
  evaluate();
  return symbols != before;
}

/// What a step gives to each of the symbols that it binds.
static std::vector<Range> rangesBoundBy(const artifact::StepT &step, const Ranges &ranges) {
  std::vector<Range> bound(symbolsBoundBy(step).size(), nonNegative);
  if (const artifact::ReadT *read = step.action.AsRead())
    std::ranges::fill(bound, Range{read->least, read->greatest});
  else if (const artifact::MoveT *move = step.action.AsMove())
    std::ranges::transform(move->values, bound.begin(), [&](uint32_t at) { return ranges[at]; });
  return bound;
}

void explore(const artifact::EntryPointT &entry, const artifact::PlanT &plan,
             std::span<const Block> blocks,
             const std::function<void(size_t block, const Ranges &)> &visit) {
  // The earliest block goes first, so that a loop ends and branches meet before what follows them.
  std::map<size_t, Ranges> pending = {{0, Ranges(entry)}};
  auto goTo = [&](size_t block, const Ranges &ranges) {
    if (auto [place, isNew] = pending.try_emplace(block, ranges); !isNew)
      place->second.join(ranges);
  };
  std::map<size_t, Ranges> widenedLoops;
  for (size_t work = 0; !pending.empty(); work += entry.shapeProgram.size()) {
    size_t index = pending.begin()->first;
    Ranges ranges = std::move(pending.extract(pending.begin()).mapped());
    if (index == blocks.size())
      return visit(index, ranges);

    const Block &block = blocks[index];
    const artifact::StepT &step = *plan.steps[block.begin];
    if (!std::ranges::all_of(block.requirements, [&](const artifact::RequirementT *requirement) {
          return ranges.assume(requirement->value, nonNegative);
        }))
      continue;
    ranges.bind(symbolsBoundBy(step), rangesBoundBy(step, ranges));
    visit(index, ranges);

    const artifact::JumpT *jump = step.action.AsJump();
    if (Ranges next = ranges; !jump || next.assume(jump->condition, negative))
      goTo(index + 1, next);
    if (!jump || !ranges.assume(jump->condition, nonNegative))
      continue;
    if (block.target > index || work < explorationBudget)
      goTo(block.target, ranges);
    else if (auto [loop, isNew] = widenedLoops.try_emplace(index, ranges);
             isNew || loop->second.widen(ranges))
      goTo(block.target, loop->second);
  }
}

} // namespace corbel::runtime
