// The values of a shape program, while a run binds its symbols and binds them anew.

#pragma once

#include "runtime/artifact/Format.h"
#include "runtime/support/Error.h"

#include <optional>

namespace corbel::runtime {

/// A value is computed when it is asked for, and kept until a symbol that it uses changes. So an
/// iteration of a loop pays only for what depends on its counter. Only errors allocate.
class Shapes {
public:
  explicit Shapes(const artifact::EntryPointT &entry);

  void bind(uint32_t symbol, std::optional<int64_t> value) {
    if (symbols[symbol] != value)
      rebind(symbol, value);
  }
  std::optional<int64_t> symbol(uint32_t index) const { return symbols[index]; }

  /// Forgets the symbols that steps bind.
  void unbindLateSymbols();

  /// None if it overflows, divides by zero or uses a symbol that is not bound.
  std::optional<int64_t> find(uint32_t value);

  /// Throws where find() gives none.
  int64_t operator[](uint32_t value) {
    return cells[value].state == State::Known ? cells[value].value : findOrThrow(value);
  }

  /// The same, for a value that must not be negative.
  uint64_t count(uint32_t value) {
    int64_t result = (*this)[value];
    if (result < 0)
      throwNegative(value);
    return result;
  }

  /// Evaluates a tensor's dimensions, and returns the bytes that kernels see. None if that is not
  /// a possible shape.
  std::optional<uint64_t> measure(artifact::ElementType type, std::span<const uint32_t> values,
                                  std::vector<int64_t> &dims);

  void check(const artifact::RequirementT &requirement) {
    if ((*this)[requirement.value] < 0)
      throw failure({&requirement.value, 1}, printable(requirement.message));
  }

  /// Blames the input shapes if `values` follow from them alone, and else the data.
  Error failure(std::span<const uint32_t> values, const std::string &cause) const;

  /// As in " (batch = 1, seq = 600)": the inputs' symbols, and any others that `values` use.
  std::string formatSymbols(std::span<const uint32_t> values = {}) const;

private:
  enum class State : uint8_t { Stale, Known, Overflows, DividesByZero, Unbound };
  struct Cell {
    int64_t value = 0;
    State state = State::Stale;
  };

  static Cell apply(artifact::ShapeOp op, Cell lhs, Cell rhs);
  void rebind(uint32_t symbol, std::optional<int64_t> value);
  int64_t findOrThrow(uint32_t value);
  [[noreturn]] void throwNegative(uint32_t value) const;
  std::vector<bool> symbolsToShow(std::span<const uint32_t> values) const;

  const artifact::EntryPointT &entry;
  std::vector<bool> isInputSymbol;
  std::vector<std::optional<int64_t>> symbols;
  /// The users of a stale value are stale.
  std::vector<Cell> cells;
  /// The values that name each value, and each symbol.
  std::vector<std::vector<uint32_t>> users, symbolUsers;
  /// In place of recursion, as a formula may be deep.
  std::vector<uint32_t> pending;
};

/// A value as a printable formula, such as "past + seq". A long one is cut short.
std::string formatShapeValue(const artifact::EntryPointT &entry, uint32_t value);

} // namespace corbel::runtime
