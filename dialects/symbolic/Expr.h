// Symbolic integers: the one algebra for dimensions, index maps, addresses and masks.
//
// An Expr is a polynomial in canonical form over atoms, which are variables and the operations
// that a polynomial cannot express. Variables know their range, so simplifying needs no context:
//
//   Expr seq = Expr::symbol("seq");
//   Expr row = Expr::index(0, seq), column = Expr::index(1, 64);
//   floorDiv(64 * row + column, 64) == row
//   mod(64 * row + column, 16) == mod(column, 16)
//   isLess(row, seq) == Answer::Yes
//
// Expressions are interned for the life of the process, so they are cheap to copy, compare and
// hash, from any thread.

#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/DenseMapInfo.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/raw_ostream.h"

#include <compare>
#include <cstdint>
#include <optional>
#include <string>

namespace corbel {

struct Atom;
struct Polynomial;

/// Inclusive bounds. The limits of int64_t stand for infinity.
struct Interval {
  int64_t low = INT64_MIN;
  int64_t high = INT64_MAX;

  auto operator<=>(const Interval &) const = default;
};

/// A coefficient times a sorted product of one or more atoms.
struct Term {
  int64_t coefficient;
  llvm::SmallVector<const Atom *, 2> factors;

  bool operator==(const Term &) const = default;
};

class Expr {
public:
  /// No dimension is larger.
  static constexpr int64_t maxSymbolValue = int64_t(1) << 40;
  static constexpr Interval anySize = {0, maxSymbolValue};
  static constexpr Interval anyOffset = {-maxSymbolValue, maxSymbolValue};

  Expr(int64_t value = 0);

  /// A number known only at run time. As a size, it may be 0 or 1.
  static Expr symbol(llvm::StringRef name, Interval range = anySize);
  /// A position in [0, extent): the `number`th of a tensor's indices, or a loop's counter.
  static Expr index(unsigned number, Expr extent);
  /// A position of which only the sign is known.
  static Expr index(unsigned number);
  /// A position along one axis of a tile, in [0, size).
  static Expr lane(unsigned axis, int64_t size);
  static Expr of(const Atom *atom);
  static Expr of(const Term &term);

  /// The value is `offset() + sum(terms())`.
  llvm::ArrayRef<Term> terms() const;
  int64_t offset() const;

  bool isConstant() const { return terms().empty(); }
  std::optional<int64_t> asConstant() const;
  /// The atom that this expression consists of, or null.
  const Atom *asAtom() const;
  bool isSymbol() const;
  Interval range() const;
  /// The largest number that provably divides the value; 0 for the constant 0.
  int64_t divisor() const;
  /// How many atoms the expression has, nested ones included.
  int64_t complexity() const;

  /// Calls `visit` on every symbol, index and lane, once for each place where it stands.
  void forEachVariable(llvm::function_ref<void(const Atom &)> visit) const;
  /// Whether the atom `variable` occurs here. A constant occurs nowhere.
  bool dependsOn(Expr variable) const;
  /// `s` such that this is `s * variable + rest`, where neither depends on `variable`.
  std::optional<Expr> strideAlong(Expr variable) const;

  /// Replaces the variables for which `replacement` has an answer, and simplifies.
  Expr substitute(llvm::function_ref<std::optional<Expr>(const Atom &)> replacement) const;
  Expr substitute(Expr variable, Expr value) const;
  /// Replaces index `k` by `indices[k]`.
  Expr at(llvm::ArrayRef<Expr> indices) const;

  /// `printIndex`, if given, names the indices, which are otherwise i0, i1, ...
  void print(llvm::raw_ostream &os, llvm::function_ref<void(unsigned)> printIndex = {}) const;
  std::string str() const;

  /// Equality of form. Different forms may still have equal values: see `isEqual`.
  friend bool operator==(Expr a, Expr b) { return a.polynomial == b.polynomial; }
  friend llvm::hash_code hash_value(Expr e) { return llvm::hash_value(e.polynomial); }

  /// Coefficients wrap on overflow, as int64 tensors do.
  friend Expr operator+(Expr a, Expr b);
  friend Expr operator*(Expr a, Expr b);
  friend Expr operator-(Expr a) { return a * -1; }
  friend Expr operator-(Expr a, Expr b) { return a + -b; }
  Expr &operator+=(Expr other) { return *this = *this + other; }
  Expr &operator*=(Expr other) { return *this = *this * other; }

private:
  friend struct llvm::DenseMapInfo<Expr>;
  Expr(const Polynomial *polynomial, std::nullptr_t) : polynomial(polynomial) {}
  static Expr sum(llvm::SmallVector<Term, 4> terms, int64_t offset);

  const Polynomial *polynomial;
};

struct Atom {
  enum class Kind : uint8_t { Symbol, Index, Lane, FloorDiv, Mod, Min, Max, Broadcast };

  Kind kind;
  std::string name;           ///< Of a symbol.
  Interval range;             ///< Of a symbol.
  unsigned number = 0;        ///< Of an index; the axis of a lane.
  std::optional<Expr> extent; ///< Of an index or a lane, where known.
  Expr lhs, rhs;              ///< Of an operation.

  bool isVariable() const { return kind <= Kind::Lane; }
  bool operator==(const Atom &) const = default;

  /// The expression that is this atom exactly as it stands, unsimplified.
  Expr intern() const;
  /// Applies an operation, simplifying.
  static Expr apply(Kind kind, Expr lhs, Expr rhs);
  static llvm::StringRef spelling(Kind kind);
};

/// Division rounds down, and the remainder has the divisor's sign. Simplification assumes that a
/// divisor is not zero; callers rule that out.
Expr floorDiv(Expr a, Expr b);
Expr ceilDiv(Expr a, Expr b);
Expr mod(Expr a, Expr b);
Expr min(Expr a, Expr b);
Expr max(Expr a, Expr b);
/// `b` if `a` is 1, else `a`: the size to which two compatible dimensions broadcast.
Expr broadcast(Expr a, Expr b);

/// An equal expression in which `b * floordiv(a, b) + mod(a, b)` has become `a` again.
Expr recombine(Expr e);

enum class Answer : uint8_t { No, Yes, Unknown };

bool isNonNegative(Expr e);
Answer isLessEqual(Expr a, Expr b);
Answer isLess(Expr a, Expr b);
Answer isEqual(Expr a, Expr b);

/// A total order on forms that is the same in every run.
std::strong_ordering compareForms(Expr a, Expr b);

llvm::raw_ostream &operator<<(llvm::raw_ostream &os, Expr e);

} // namespace corbel

template <> struct llvm::DenseMapInfo<corbel::Expr> {
  using Pointer = DenseMapInfo<const corbel::Polynomial *>;
  static corbel::Expr getEmptyKey() { return {Pointer::getEmptyKey(), nullptr}; }
  static corbel::Expr getTombstoneKey() { return {Pointer::getTombstoneKey(), nullptr}; }
  static unsigned getHashValue(corbel::Expr e) { return Pointer::getHashValue(e.polynomial); }
  static bool isEqual(corbel::Expr a, corbel::Expr b) { return a == b; }
};
