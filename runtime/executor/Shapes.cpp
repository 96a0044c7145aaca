// The values of a shape program, while a run binds its symbols and binds them anew.

#include "runtime/executor/Shapes.h"

#include "runtime/artifact/Steps.h"
#include "runtime/support/ElementType.h"

#include <utility>

namespace corbel::runtime {

using artifact::EntryPointT;
using artifact::ShapeOp;
using artifact::ShapeValue;

Shapes::Shapes(const EntryPointT &entry)
    : entry(entry), isInputSymbol(findInputSymbols(entry)), symbols(entry.symbols.size()),
      cells(entry.shapeProgram.size()), users(cells.size()), symbolUsers(symbols.size()) {
  pending.reserve(cells.size());
  for (uint32_t index = 0; index < cells.size(); ++index) {
    const ShapeValue &value = entry.shapeProgram[index];
    if (value.op() == ShapeOp::Constant) {
      cells[index] = {value.immediate(), State::Known};
    } else if (value.op() == ShapeOp::Symbol) {
      symbolUsers[value.immediate()].push_back(index);
    } else {
      users[value.lhs()].push_back(index);
      users[value.rhs()].push_back(index);
    }
  }
}

void Shapes::rebind(uint32_t symbol, std::optional<int64_t> value) {
  symbols[symbol] = value;
  auto invalidate = [&](const std::vector<uint32_t> &values) {
    for (uint32_t index : values)
      if (std::exchange(cells[index].state, State::Stale) != State::Stale)
        pending.push_back(index);
  };
  invalidate(symbolUsers[symbol]);
  while (!pending.empty()) {
    uint32_t index = pending.back();
    pending.pop_back();
    invalidate(users[index]);
  }
}

void Shapes::unbindLateSymbols() {
  for (uint32_t symbol = 0; symbol < symbols.size(); ++symbol)
    if (!isInputSymbol[symbol])
      bind(symbol, std::nullopt);
}

Shapes::Cell Shapes::apply(ShapeOp op, Cell left, Cell right) {
  if (left.state != State::Known || right.state != State::Known)
    return left.state != State::Known ? left : right;
  int64_t lhs = left.value, rhs = right.value, result = 0;
  bool overflows = false;
  if (op == ShapeOp::Add) {
    overflows = __builtin_add_overflow(lhs, rhs, &result);
  } else if (op == ShapeOp::Mul) {
    overflows = __builtin_mul_overflow(lhs, rhs, &result);
  } else if (op == ShapeOp::Min || op == ShapeOp::Max) {
    result = op == ShapeOp::Min ? std::min(lhs, rhs) : std::max(lhs, rhs);
  } else if (rhs == 0) {
    return {0, State::DividesByZero};
  } else if (rhs == -1) { // The hardware traps on INT64_MIN / -1.
    overflows = op == ShapeOp::FloorDiv && __builtin_mul_overflow(lhs, rhs, &result);
  } else {
    bool roundedUp = lhs % rhs != 0 && (lhs < 0) != (rhs < 0);
    result = op == ShapeOp::Mod ? lhs % rhs + (roundedUp ? rhs : 0) : lhs / rhs - roundedUp;
  }
  return {result, overflows ? State::Overflows : State::Known};
}

std::optional<int64_t> Shapes::find(uint32_t wanted) {
  auto await = [&](uint32_t index) {
    if (cells[index].state == State::Stale)
      pending.push_back(index);
    return cells[index].state == State::Stale;
  };
  await(wanted);
  while (!pending.empty()) {
    const ShapeValue &value = entry.shapeProgram[pending.back()];
    Cell &cell = cells[pending.back()];
    if (value.op() == ShapeOp::Symbol) {
      std::optional<int64_t> bound = symbols[value.immediate()];
      cell = {bound.value_or(0), bound ? State::Known : State::Unbound};
    } else if (await(value.lhs()) || await(value.rhs())) {
      continue;
    } else {
      cell = apply(value.op(), cells[value.lhs()], cells[value.rhs()]);
    }
    pending.pop_back();
  }
  return cells[wanted].state == State::Known ? std::optional(cells[wanted].value) : std::nullopt;
}

int64_t Shapes::findOrThrow(uint32_t value) {
  if (std::optional<int64_t> result = find(value))
    return *result;
  if (cells[value].state == State::Unbound)
    throw Error(CORBEL_ERROR_ARTIFACT, "the artifact is damaged: it uses ",
                formatShapeValue(entry, value), " before a step has bound its symbols");
  throw failure({&value, 1}, cells[value].state == State::Overflows
                                 ? "computing a size overflows 64 bits"
                                 : "computing a size divides by zero");
}

void Shapes::throwNegative(uint32_t value) const {
  throw failure({&value, 1}, concat("the size ", formatShapeValue(entry, value), " is negative"));
}

std::optional<uint64_t> Shapes::measure(artifact::ElementType type,
                                        std::span<const uint32_t> values,
                                        std::vector<int64_t> &dims) {
  dims.resize(values.size());
  for (size_t axis = 0; axis < values.size(); ++axis)
    dims[axis] = (*this)[values[axis]];
  return tensorBytes(kernelType(static_cast<corbel_type>(type)), dims);
}

std::vector<bool> Shapes::symbolsToShow(std::span<const uint32_t> values) const {
  std::vector<bool> isShown = isInputSymbol;
  std::vector<bool> isUsed(cells.size());
  for (uint32_t value : values)
    isUsed[value] = true;
  for (size_t index = cells.size(); index-- > 0;) {
    const ShapeValue &value = entry.shapeProgram[index];
    if (isUsed[index] && value.op() == ShapeOp::Symbol)
      isShown[value.immediate()] = true;
    else if (isUsed[index] && value.op() != ShapeOp::Constant)
      isUsed[value.lhs()] = isUsed[value.rhs()] = true;
  }
  return isShown;
}

Error Shapes::failure(std::span<const uint32_t> values, const std::string &cause) const {
  if (symbolsToShow(values) != isInputSymbol)
    return Error(CORBEL_ERROR_FAULT, cause, formatSymbols(values));
  return Error(CORBEL_ERROR_TENSOR, "the input shapes do not fit the model: ", cause,
               formatSymbols());
}

std::string Shapes::formatSymbols(std::span<const uint32_t> values) const {
  std::vector<bool> isShown = symbolsToShow(values);
  std::string text;
  for (size_t index = 0; index < symbols.size(); ++index)
    if (isShown[index] && symbols[index])
      text += concat(text.empty() ? " (" : ", ", printable(entry.symbols[index]), " = ",
                     *symbols[index]);
  return text.empty() ? text : text + ")";
}

namespace {

class FormulaPrinter {
public:
  explicit FormulaPrinter(const EntryPointT &entry) : entry(entry) {}

  enum Precedence : uint8_t { Sum, Product, Atom };

  /// Adds parentheses if the value binds less tightly than `context`.
  std::string print(uint32_t index, Precedence context) {
    const ShapeValue &value = entry.shapeProgram[index];
    if (value.op() == ShapeOp::Constant)
      return concat(value.immediate());
    if (value.op() == ShapeOp::Symbol)
      return printable(entry.symbols[value.immediate()]);
    if (operationsLeft-- <= 0)
      return "...";

    auto binary = [&](const char *sign, Precedence own, Precedence right) {
      std::string text = print(value.lhs(), own);
      std::string rhs = print(value.rhs(), right);
      bool subtracts = value.op() == ShapeOp::Add && rhs.starts_with('-');
      text += subtracts ? " - " + rhs.substr(1) : sign + rhs;
      return own < context ? "(" + text + ")" : text;
    };
    auto call = [&](const char *name) {
      std::string lhs = print(value.lhs(), Sum);
      return concat(name, "(", lhs, ", ", print(value.rhs(), Sum), ")");
    };
    switch (value.op()) {
    case ShapeOp::Add:
      return binary(" + ", Sum, Sum);
    case ShapeOp::Mul:
      return binary(" * ", Product, Atom);
    case ShapeOp::FloorDiv:
      return call("floordiv");
    case ShapeOp::Mod:
      return call("mod");
    case ShapeOp::Min:
      return call("min");
    default:
      return call("max");
    }
  }

private:
  const EntryPointT &entry;
  /// Values are shared, so a formula can be exponentially longer than its program.
  int operationsLeft = 24;
};

} // namespace

std::string formatShapeValue(const EntryPointT &entry, uint32_t value) {
  return FormulaPrinter(entry).print(value, FormulaPrinter::Sum);
}

} // namespace corbel::runtime
