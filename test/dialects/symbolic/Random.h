// Seeded choices, and an evaluator of expressions that shares nothing with their simplifier.

#pragma once

#include "dialects/symbolic/IndexMap.h"

#include <map>
#include <random>

namespace corbel::test {

/// Gives the same sequence with every standard library.
class Random {
public:
  int64_t between(int64_t low, int64_t high) { return low + int64_t(engine() % (high - low + 1)); }
  bool oneIn(int64_t count) { return between(1, count) == 1; }
  template <typename T> T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, int64_t(choices.size()) - 1)];
  }

  llvm::SmallVector<int64_t> permutation(size_t size) {
    llvm::SmallVector<int64_t> order;
    for (int64_t k = 0; k < int64_t(size); ++k)
      order.insert(order.begin() + between(0, k), k);
    return order;
  }

private:
  std::mt19937_64 engine{1}; // NOLINT(bugprone-random-generator-seed)
};

/// Nothing where the operation's precondition does not hold.
inline std::optional<int64_t> applyOperation(Atom::Kind kind, int64_t a, int64_t b) {
  if (kind == Atom::Kind::Min || kind == Atom::Kind::Max)
    return kind == Atom::Kind::Min ? std::min(a, b) : std::max(a, b);
  if (kind == Atom::Kind::Broadcast) {
    bool compatible = a >= 0 && b >= 0 && (a == b || a == 1 || b == 1);
    return compatible ? std::optional(a == 1 ? b : a) : std::nullopt;
  }
  if (b == 0)
    return std::nullopt;
  int64_t remainder = (a % b + b) % b;
  return kind == Atom::Kind::Mod ? remainder : (a - remainder) / b;
}

/// A value for every variable.
struct Point {
  std::map<std::string, int64_t> symbols;
  llvm::SmallVector<int64_t> indices;

  int64_t operator()(const Atom &atom) const {
    if (atom.isVariable())
      return atom.kind == Atom::Kind::Symbol ? symbols.at(atom.name) : indices[atom.number];
    return applyOperation(atom.kind, (*this)(atom.lhs), (*this)(atom.rhs)).value_or(0);
  }
  int64_t operator()(Expr e) const {
    int64_t sum = e.offset();
    for (const Term &term : e.terms()) {
      int64_t product = term.coefficient;
      for (const Atom *atom : term.factors)
        product *= (*this)(*atom);
      sum += product;
    }
    return sum;
  }
  llvm::SmallVector<int64_t> operator()(IndexRef list) const {
    return llvm::map_to_vector<6>(list, *this);
  }
};

inline int64_t offsetOf(llvm::ArrayRef<int64_t> index, llvm::ArrayRef<int64_t> shape) {
  int64_t offset = 0;
  for (auto [position, size] : llvm::zip_equal(index, shape))
    offset = offset * size + position;
  return offset;
}

inline llvm::SmallVector<int64_t> indexOf(int64_t offset, llvm::ArrayRef<int64_t> shape) {
  llvm::SmallVector<int64_t> index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; offset /= shape[axis])
    index[axis] = offset % shape[axis];
  return index;
}

} // namespace corbel::test
