// Compiles an index expression into straight-line code on batches of positions, so that the cost of
// interpreting it is shared by the whole batch.

#include "compiler/constants/IndexProgram.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/Support/MathExtras.h"

#include <deque>
#include <functional>

using namespace llvm;

namespace corbel::constants {
namespace {

/// Small enough that some dozens of registers stay in the cache.
constexpr int64_t batchSize = 256;
using Register = std::array<int64_t, batchSize>;

int64_t add(int64_t a, int64_t b) { return int64_t(uint64_t(a) + uint64_t(b)); }
int64_t multiply(int64_t a, int64_t b) { return int64_t(uint64_t(a) * uint64_t(b)); }
int64_t quotient(int64_t a, int64_t b) {
  return b == 0 || b == -1 ? multiply(a, b) : divideFloorSigned(a, b);
}
int64_t remainder(int64_t a, int64_t b) {
  return b == 0 ? 0 : add(a, multiply(-1, multiply(b, quotient(a, b))));
}

class IndexProgram {
public:
  IndexProgram(Expr e, size_t rank) : indices(rank), result(&compile(e)) {}

  /// Runs on the next `count` positions from `position`, and moves it past them.
  ArrayRef<int64_t> run(MutableArrayRef<int64_t> position, ArrayRef<int64_t> shape, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      for (size_t axis = 0; axis < shape.size(); ++axis)
        indices[axis][i] = position[axis];
      for (size_t axis = shape.size(); axis-- > 0; position[axis] = 0)
        if (++position[axis] < shape[axis])
          break;
    }
    for (const auto &instruction : instructions)
      instruction(count);
    return ArrayRef(*result).take_front(count);
  }

private:
  const Register &constant(int64_t value) {
    registers.emplace_back().fill(value);
    return registers.back();
  }

  template <auto function> const Register &emit(const Register &a, const Register &b) {
    Register &to = registers.emplace_back();
    instructions.emplace_back([&to, &a, &b](int64_t count) {
      for (int64_t i = 0; i < count; ++i)
        to[i] = function(a[i], b[i]);
    });
    return to;
  }

  const Register &compile(Expr e) {
    const Register *sum = &constant(e.offset());
    for (const Term &term : e.terms()) {
      const Register *product = &constant(term.coefficient);
      for (const Atom *atom : term.factors) {
        const Register *factor = atoms.lookup(atom);
        if (!factor)
          factor = atoms[atom] = &compile(*atom);
        product = &emit<multiply>(*product, *factor);
      }
      sum = &emit<add>(*sum, *product);
    }
    return *sum;
  }

  const Register &compile(const Atom &atom) {
    if (atom.isVariable())
      return indices[atom.number];
    const Register &lhs = compile(atom.lhs), &rhs = compile(atom.rhs);
    switch (atom.kind) {
    case Atom::Kind::FloorDiv:
      return emit<quotient>(lhs, rhs);
    case Atom::Kind::Mod:
      return emit<remainder>(lhs, rhs);
    case Atom::Kind::Min:
      return emit<[](int64_t a, int64_t b) { return std::min(a, b); }>(lhs, rhs);
    case Atom::Kind::Max:
      return emit<[](int64_t a, int64_t b) { return std::max(a, b); }>(lhs, rhs);
    default:
      return emit<[](int64_t a, int64_t b) { return a == 1 ? b : a; }>(lhs, rhs);
    }
  }

  std::vector<Register> indices;
  std::deque<Register> registers;
  std::vector<std::function<void(int64_t count)>> instructions;
  DenseMap<const Atom *, const Register *> atoms;
  const Register *result;
};

} // namespace

void tabulate(Expr e, ArrayRef<int64_t> shape, function_ref<void(int64_t, ArrayRef<int64_t>)> use) {
  IndexProgram program(e, shape.size());
  SmallVector<int64_t> position(shape.size(), 0);
  int64_t size = product_of(shape, int64_t(1));
  for (int64_t first = 0; first < size; first += batchSize)
    use(first, program.run(position, shape, std::min(batchSize, size - first)));
}

} // namespace corbel::constants
