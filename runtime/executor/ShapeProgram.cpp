// Evaluates and prints an entry point's shape program.

#include "runtime/executor/ShapeProgram.h"

#include "runtime/support/Text.h"

#include <algorithm>

namespace corbel::runtime {

using artifact::EntryPointT;
using artifact::ShapeOp;
using artifact::ShapeValue;

static std::optional<int64_t> apply(ShapeOp op, int64_t lhs, int64_t rhs) {
  int64_t result = 0;
  switch (op) {
  case ShapeOp::Add:
    return __builtin_add_overflow(lhs, rhs, &result) ? std::nullopt : std::optional(result);
  case ShapeOp::Mul:
    return __builtin_mul_overflow(lhs, rhs, &result) ? std::nullopt : std::optional(result);
  case ShapeOp::Min:
    return std::min(lhs, rhs);
  case ShapeOp::Max:
    return std::max(lhs, rhs);
  default:
    break;
  }
  if (rhs == 0)
    return std::nullopt;
  if (rhs == -1) // The hardware traps on INT64_MIN / -1.
    return op == ShapeOp::Mod ? 0 : apply(ShapeOp::Mul, lhs, -1);
  bool roundedUp = lhs % rhs != 0 && (lhs < 0) != (rhs < 0);
  if (op == ShapeOp::Mod)
    return lhs % rhs + (roundedUp ? rhs : 0);
  return lhs / rhs - (roundedUp ? 1 : 0);
}

ShapeResults evaluateShapes(const EntryPointT &entry, std::span<const int64_t> symbols) {
  ShapeResults results;
  auto evaluate = [&](const ShapeValue &value) -> std::optional<int64_t> {
    if (value.op() == ShapeOp::Constant)
      return value.immediate();
    if (value.op() == ShapeOp::Symbol)
      return symbols[value.immediate()];
    std::optional<int64_t> lhs = results.values[value.lhs()];
    std::optional<int64_t> rhs = results.values[value.rhs()];
    if (!lhs || !rhs)
      return std::nullopt;
    std::optional<int64_t> result = apply(value.op(), *lhs, *rhs);
    if (!result && !results.problem)
      results.problem = *rhs == 0 ? "divides by zero" : "overflows 64 bits";
    return result;
  };
  results.values.reserve(entry.shapeProgram.size());
  for (const ShapeValue &value : entry.shapeProgram)
    results.values.push_back(evaluate(value));
  return results;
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

std::string formatSymbols(const EntryPointT &entry, std::span<const int64_t> symbols) {
  std::string text;
  for (size_t index = 0; index < symbols.size(); ++index)
    text += concat(index ? ", " : " (", printable(entry.symbols[index]), " = ", symbols[index]);
  return symbols.empty() ? text : text + ")";
}

} // namespace corbel::runtime
