// What can be proved about an expression's value: intervals, and comparisons.

#include "dialects/symbolic/Bounds.h"

#include "dialects/symbolic/Memo.h"

#include "llvm/Support/MathExtras.h"

using namespace llvm;

namespace corbel {
namespace {

using Kind = Atom::Kind;

/// How many atoms a proof may replace by their bounds. Each step can branch, and an address has
/// about one atom for each dimension.
constexpr int proofSteps = 48;

bool isInfinite(int64_t bound) { return bound == INT64_MIN || bound == INT64_MAX; }

int64_t multiplyBounds(int64_t a, int64_t b) {
  int64_t result = 0;
  if (a == 0 || b == 0)
    return 0;
  if (isInfinite(a) || isInfinite(b) || MulOverflow(a, b, result))
    return (a < 0) == (b < 0) ? INT64_MAX : INT64_MIN;
  return result;
}

/// `unknown` is the infinity on the side of the bound that is being computed.
int64_t addBounds(int64_t a, int64_t b, int64_t unknown) {
  int64_t result = 0;
  return a == unknown || b == unknown || AddOverflow(a, b, result) ? unknown : result;
}

Interval multiply(Interval a, Interval b) {
  auto [low, high] = std::minmax({multiplyBounds(a.low, b.low), multiplyBounds(a.low, b.high),
                                  multiplyBounds(a.high, b.low), multiplyBounds(a.high, b.high)});
  return {low, high};
}

Interval divide(Interval a, Interval b) {
  if (b.low < 0 || b.high == 0)
    return {};
  int64_t least = std::max<int64_t>(b.low, 1);
  auto bound = [](int64_t n, int64_t d) { return isInfinite(n) ? n : divideFloorSigned(n, d); };
  return {bound(a.low, a.low < 0 ? least : b.high), bound(a.high, a.high < 0 ? b.high : least)};
}

Interval rangeOf(const Atom &atom) {
  auto below = [](int64_t end) { return isInfinite(end) ? end : std::max<int64_t>(end - 1, 0); };
  Interval a = atom.lhs.range(), b = atom.rhs.range();
  switch (atom.kind) {
  case Kind::Symbol:
    return atom.range;
  case Kind::Index:
  case Kind::Lane:
    return {0, atom.extent ? below(atom.extent->range().high) : INT64_MAX};
  case Kind::FloorDiv:
    return divide(a, b);
  case Kind::Mod:
    return b.low < 0 ? Interval{} : Interval{0, below(b.high)};
  case Kind::Min:
    return {std::min(a.low, b.low), std::min(a.high, b.high)};
  case Kind::Max:
    return {std::max(a.low, b.low), std::max(a.high, b.high)};
  case Kind::Broadcast:
    return {std::min(a.low, b.low), std::max(a.high, b.high)};
  }
  llvm_unreachable("unknown atom");
}

/// Expressions that the atom never exceeds (`upper`), or never falls below.
SmallVector<Expr, 2> boundsOf(const Atom &atom, bool upper) {
  if (upper && atom.extent)
    return {*atom.extent - 1};
  if (upper && atom.kind == Kind::Mod && atom.rhs.range().low >= 0)
    return {atom.rhs - 1};
  if (atom.kind == (upper ? Kind::Min : Kind::Max))
    return {atom.lhs, atom.rhs};
  return {};
}

bool prove(Expr e, int &steps);

/// Tries to prove `rest + scale * atom >= 0` by reasoning about the atom alone.
bool proveThrough(const Atom &atom, Expr scale, Expr rest, int &steps) {
  bool upper = scale.range().high <= 0;
  if (!upper && scale.range().low < 0)
    return false;
  if (!multipliesExactly(scale, atom.extent.value_or(atom.lhs)) ||
      !multipliesExactly(scale, atom.rhs) ||
      !multipliesExactly(rest, atom.kind == Kind::FloorDiv ? atom.rhs : 1))
    return false;
  for (Expr bound : boundsOf(atom, upper))
    if (prove(rest + scale * bound, steps))
      return true;
  // The value is one of the two operands, so it is enough that both would do.
  if (atom.kind == (upper ? Kind::Max : Kind::Min) || atom.kind == Kind::Broadcast)
    return prove(rest + scale * atom.lhs, steps) && prove(rest + scale * atom.rhs, steps);
  // a - b + 1 <= b * floordiv(a, b) <= a, and an integer above -1 is not negative.
  if (atom.kind == Kind::FloorDiv && atom.rhs.range().low >= 0) {
    Expr a = atom.lhs, b = atom.rhs;
    return prove(b * rest + scale * (upper ? a : a - b + 1) + b - 1, steps);
  }
  return false;
}

bool prove(Expr e, int &steps) {
  if (e.range().low >= 0 || e.range().high < 0)
    return e.range().low >= 0;
  SmallVector<const Atom *> tried;
  for (const Term &term : e.terms())
    for (const Atom *atom : term.factors) {
      if (atom->kind == Kind::Symbol || is_contained(tried, atom))
        continue;
      tried.push_back(atom);
      if (--steps < 0)
        return false;
      // Gather the atom's cofactor over all terms: in i * (past + seq) it stands in two.
      Expr scale = 0;
      for (Term other : e.terms())
        if (auto *position = find(other.factors, atom); position != other.factors.end()) {
          other.factors.erase(position);
          scale += Expr::of(other);
        }
      if (proveThrough(*atom, scale, e - scale * Expr::of(atom), steps))
        return true;
    }
  return false;
}

/// Whether subtracting the two could wrap, as with the INT64_MAX that ends an open slice.
bool isExtreme(Expr e) { return AbsoluteValue(e.offset()) > uint64_t(1) << 61; }

} // namespace

Interval rangeOfSum(ArrayRef<Term> terms, int64_t offset) {
  Interval sum{offset, offset};
  for (const Term &term : terms) {
    Interval product{term.coefficient, term.coefficient};
    for (const Atom *atom : term.factors)
      product = multiply(product, rangeOf(*atom));
    sum = {addBounds(sum.low, product.low, INT64_MIN),
           addBounds(sum.high, product.high, INT64_MAX)};
  }
  return sum;
}

bool multipliesExactly(Expr a, Expr b) {
  auto magnitude = [](Expr e) {
    double sum = 1 + std::abs(double(e.offset()));
    for (const Term &term : e.terms())
      sum += std::abs(double(term.coefficient));
    return sum;
  };
  return magnitude(a) * magnitude(b) < 0x1p60;
}

bool isNonNegative(Expr e) {
  if (e.range().low >= 0 || e.range().high < 0)
    return e.range().low >= 0;
  return memoize(e, e, [&] {
    int steps = proofSteps;
    return prove(e, steps);
  });
}

Answer isLessEqual(Expr a, Expr b) {
  if (a.range().high <= b.range().low)
    return Answer::Yes;
  if (a.range().low > b.range().high)
    return Answer::No;
  if (isExtreme(a) || isExtreme(b))
    return Answer::Unknown;
  if (isNonNegative(b - a))
    return Answer::Yes;
  return isNonNegative(a - b - 1) ? Answer::No : Answer::Unknown;
}

Answer isLess(Expr a, Expr b) {
  Answer opposite = isLessEqual(b, a);
  if (opposite == Answer::Unknown)
    return opposite;
  return opposite == Answer::Yes ? Answer::No : Answer::Yes;
}

Answer isEqual(Expr a, Expr b) {
  if (a == b)
    return Answer::Yes;
  Answer below = isLessEqual(a, b), above = isLessEqual(b, a);
  if (below == Answer::No || above == Answer::No)
    return Answer::No;
  return below == Answer::Yes && above == Answer::Yes ? Answer::Yes : Answer::Unknown;
}

} // namespace corbel
