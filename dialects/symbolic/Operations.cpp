// The operations that a polynomial cannot express, and the rules that simplify them.

#include "dialects/symbolic/Bounds.h"
#include "dialects/symbolic/Memo.h"

#include "llvm/Support/MathExtras.h"

#include <numeric>

using namespace llvm;

namespace corbel {
namespace {

using Kind = Atom::Kind;

/// Dividing a product of dimensions by one of them takes about a step for each.
constexpr int maxDivisionSteps = 8;

Expr operation(Kind kind, Expr lhs, Expr rhs) {
  return Atom{.kind = kind, .lhs = lhs, .rhs = rhs}.intern();
}

Expr commutative(Kind kind, Expr a, Expr b) {
  return compareForms(a, b) > 0 ? operation(kind, a, b) : operation(kind, b, a);
}

const Atom *asOperation(Expr e, Kind kind) {
  const Atom *atom = e.asAtom();
  return atom && atom->kind == kind ? atom : nullptr;
}

/// A number or a single term, as a term that may have no factors.
std::optional<Term> asMonomial(Expr e) {
  if (e.isConstant())
    return Term{e.offset(), {}};
  if (e.offset() == 0 && e.terms().size() == 1)
    return e.terms().front();
  return std::nullopt;
}

std::optional<Term> divideExactly(Term a, const Term &b) {
  if (b.coefficient <= 0 || a.coefficient % b.coefficient != 0)
    return std::nullopt;
  a.coefficient /= b.coefficient;
  for (const Atom *factor : b.factors) {
    auto *position = find(a.factors, factor);
    if (position == a.factors.end())
      return std::nullopt;
    a.factors.erase(position);
  }
  return a;
}

Term commonFactor(const Term &a, Term b) {
  Term common{int64_t(std::gcd(AbsoluteValue(a.coefficient), AbsoluteValue(b.coefficient))), {}};
  for (const Atom *factor : a.factors)
    if (auto *position = find(b.factors, factor); position != b.factors.end()) {
      common.factors.push_back(factor);
      b.factors.erase(position);
    }
  return common;
}

/// a = quotient * b + remainder, with as much in the quotient as visibly belongs there.
struct Split {
  Expr quotient, remainder;
};

/// Long division by a sum. The first term of the highest degree leads, which makes it end.
Split dividePolynomials(Expr a, Expr b) {
  Term leading = std::ranges::max(b.terms(), {}, [](const Term &t) { return t.factors.size(); });
  Split result{0, a};
  for (int step = 0; step < maxDivisionSteps; ++step) {
    Expr part = 0;
    for (const Term &term : result.remainder.terms())
      if (std::optional<Term> ratio = divideExactly(term, leading))
        part += Expr::of(*ratio);
    if (part == 0)
      break;
    result = {result.quotient + part, result.remainder - part * b};
  }
  return result;
}

Split split(Expr a, Expr b) {
  if (std::optional<int64_t> divisor = b.asConstant(); divisor && *divisor <= 0)
    return {0, a};
  Split result{b.isConstant() ? divideFloorSigned(a.offset(), b.offset()) : 0, 0};
  result.remainder = a - result.quotient * b;
  Term leading = b.isConstant() ? Term{b.offset(), {}} : b.terms().front();
  auto size = [](Expr e) { return e.terms().size() + (e.offset() != 0); };
  for (const Term &term : a.terms())
    if (std::optional<Term> part = divideExactly(term, leading)) {
      Expr rest = result.remainder - Expr::of(*part) * b;
      if (size(rest) + size(b) <= size(result.remainder))
        result = {result.quotient + Expr::of(*part), rest};
    }
  // Where terms of the product have merged, as in (a + b)², no single step shrinks the remainder.
  if (size(b) > 1 && size(result.remainder) > size(b))
    if (Split whole = dividePolynomials(a, b); size(whole.remainder) < size(result.remainder))
      return whole;
  return result;
}

bool isDigit(Expr e, Expr base) { return isNonNegative(e) && isNonNegative(base - 1 - e); }

/// a = unit * high + low with 0 <= low < unit, and b = unit * base. The low digit cannot carry, so
/// dividing a by b is dividing high by base.
struct Digits {
  Expr unit, high, low, base;
};

std::optional<Digits> splitDigits(Expr a, Expr b) {
  std::optional<Term> divisor = asMonomial(b);
  if (!divisor || b.range().low < 0)
    return std::nullopt;
  for (const Term &term : a.terms()) {
    Term common = commonFactor(term, *divisor);
    Expr unit = Expr::of(common);
    std::optional<Term> base = divideExactly(*divisor, common);
    if (unit == 1 || unit == b || !base || unit.range().low < 0)
      continue;
    if (auto [high, low] = split(a, unit); low == 0 || isDigit(low, unit))
      return Digits{unit, high, low, Expr::of(*base)};
  }
  return std::nullopt;
}

/// Rewrites every mod(a, b) as a - b * floordiv(a, b), unless a coefficient would wrap.
std::optional<Expr> expandRemainders(Expr e) {
  return memoize(e, e, [&]() -> std::optional<Expr> {
    Expr result = e.offset();
    for (const Term &term : e.terms()) {
      Expr product = term.coefficient;
      for (const Atom *atom : term.factors) {
        Expr factor = Expr::of(atom);
        if (atom->kind == Kind::Mod || atom->kind == Kind::FloorDiv) {
          std::optional<Expr> a = expandRemainders(atom->lhs);
          if (!a)
            return std::nullopt;
          Expr quotient = floorDiv(*a, atom->rhs);
          if (!multipliesExactly(quotient, atom->rhs))
            return std::nullopt;
          factor = atom->kind == Kind::Mod ? *a - atom->rhs * quotient : quotient;
        }
        if (!multipliesExactly(product, factor) || !multipliesExactly(result, 1))
          return std::nullopt;
        product *= factor;
      }
      result += product;
    }
    return result;
  });
}

} // namespace

static Expr simplifyFloorDiv(Expr a, Expr b) {
  if (b == 1 || a == 0 || b == 0)
    return b == 0 ? 0 : a;
  if (a.isConstant() && b.isConstant())
    return b == -1 ? -a : divideFloorSigned(a.offset(), b.offset());
  if (b.range().high < 0 && b.range().low != INT64_MIN)
    return floorDiv(-a, -b);
  auto [quotient, rest] = split(a, b);
  if (rest == 0 || isDigit(rest, b))
    return quotient;
  if (std::optional<Digits> digits = splitDigits(rest, b))
    return quotient + floorDiv(digits->high, digits->base);
  const Atom *inner = asOperation(rest - rest.offset(), Kind::FloorDiv);
  if (inner && inner->rhs.range().low >= 0 && b.range().low >= 0 &&
      multipliesExactly(inner->rhs, b))
    return quotient + floorDiv(inner->lhs + inner->rhs * rest.offset(), inner->rhs * b);
  return quotient + operation(Kind::FloorDiv, rest, b);
}

Expr floorDiv(Expr a, Expr b) {
  return memoize(a, b, [&] { return simplifyFloorDiv(a, b); });
}

Expr ceilDiv(Expr a, Expr b) {
  // Their sum could wrap.
  if (a.isConstant() && b.isConstant())
    return floorDiv(a, b) + (mod(a, b) == 0 ? 0 : 1);
  return b.range().low >= 0 ? floorDiv(a + b - 1, b) : -floorDiv(-a, b);
}

static Expr simplifyMod(Expr a, Expr b) {
  if (b == 0)
    return 0;
  if (a.isConstant() && b.isConstant())
    return a - b * floorDiv(a, b);
  Expr rest = split(a, b).remainder;
  if (rest == 0 || isDigit(rest, b))
    return rest;
  if (std::optional<Digits> digits = splitDigits(rest, b))
    return digits->unit * mod(digits->high, digits->base) + digits->low;
  if (const Atom *inner = asOperation(rest, Kind::Mod);
      inner && split(inner->rhs, b).remainder == 0)
    return mod(inner->lhs, b);
  return operation(Kind::Mod, rest, b);
}

Expr mod(Expr a, Expr b) {
  return memoize(a, b, [&] { return simplifyMod(a, b); });
}

Expr min(Expr a, Expr b) {
  if (isLessEqual(a, b) == Answer::Yes)
    return a;
  return isLessEqual(b, a) == Answer::Yes ? b : commutative(Kind::Min, a, b);
}

Expr max(Expr a, Expr b) {
  if (isLessEqual(a, b) == Answer::Yes)
    return b;
  return isLessEqual(b, a) == Answer::Yes ? a : commutative(Kind::Max, a, b);
}

Expr broadcast(Expr a, Expr b) {
  // Whether x is the answer whatever y turns out to be, given that the two are compatible.
  auto absorbs = [](Expr x, Expr y) {
    if (x == y || y == 1 || isEqual(x, 1) == Answer::No)
      return true;
    const Atom *both = asOperation(x, Kind::Broadcast);
    if (both && (both->lhs == y || both->rhs == y))
      return true;
    // A table of n > 1 rows cut to x has one row only if x is 1.
    const Atom *cut = asOperation(y, Kind::Min);
    return cut && ((cut->lhs == x && cut->rhs.range().low > 1) ||
                   (cut->rhs == x && cut->lhs.range().low > 1));
  };
  if (absorbs(a, b))
    return a;
  return absorbs(b, a) ? b : commutative(Kind::Broadcast, a, b);
}

Expr recombine(Expr e) {
  if (e.terms().size() < 2)
    return e;
  // A remainder whose quotient does not cancel comes back as a difference, which lowers the bound.
  // Such differences grow with every view, beyond a GPU's 32-bit indices.
  auto cancels = [&](Expr candidate) {
    return candidate.complexity() < e.complexity() && candidate.range().low >= e.range().low;
  };
  return memoize(e, e, [&] {
    if (std::optional<Expr> expanded = expandRemainders(e); expanded && cancels(*expanded))
      return *expanded;
    for (const Term &term : e.terms())
      for (const Atom *atom : term.factors) {
        if (atom->kind != Kind::Mod)
          continue;
        Expr scale = 0;
        for (const Term &other : e.terms())
          if (std::optional<Term> cofactor = divideExactly(other, {1, {atom}}))
            scale += Expr::of(*cofactor);
        Expr expanded = atom->lhs - atom->rhs * floorDiv(atom->lhs, atom->rhs);
        if (Expr candidate = e + scale * (expanded - Expr::of(atom)); cancels(candidate))
          return recombine(candidate);
      }
    return e;
  });
}

Expr Atom::apply(Kind kind, Expr lhs, Expr rhs) {
  switch (kind) {
  case Kind::FloorDiv:
    return floorDiv(recombine(lhs), rhs);
  case Kind::Mod:
    return mod(recombine(lhs), rhs);
  case Kind::Min:
    return min(lhs, rhs);
  case Kind::Max:
    return max(lhs, rhs);
  case Kind::Broadcast:
    return broadcast(lhs, rhs);
  default:
    llvm_unreachable("a variable is not an operation");
  }
}

} // namespace corbel
