// The canonical form of expressions: interning, sums, products and substitution.

#include "dialects/symbolic/Expr.h"

#include "dialects/symbolic/Bounds.h"
#include "dialects/symbolic/Memo.h"

#include <mutex>
#include <numeric>
#include <unordered_set>

using namespace llvm;

namespace corbel {

struct Polynomial {
  SmallVector<Term, 1> terms;
  int64_t offset;
  Interval range;
  int64_t complexity;

  bool operator==(const Polynomial &other) const {
    return offset == other.offset && terms == other.terms;
  }
};

namespace {

struct Hash {
  size_t operator()(const Atom &atom) const {
    return hash_combine(atom.kind, atom.name, atom.number, atom.extent, atom.lhs, atom.rhs);
  }
  size_t operator()(const Polynomial &polynomial) const {
    hash_code hash = hash_value(polynomial.offset);
    for (const Term &term : polynomial.terms)
      hash = hash_combine(hash, term.coefficient, hash_combine_range(term.factors));
    return hash;
  }
};

template <typename T> const T *unique(T value) {
  static std::mutex mutex;
  static auto *pool = new std::unordered_set<T, Hash>;
  std::scoped_lock lock(mutex);
  return &*pool->insert(std::move(value)).first;
}

const Polynomial *constant(int64_t value) {
  thread_local std::array<const Polynomial *, 509> recent = {};
  const Polynomial *&slot = recent[uint64_t(value) % recent.size()];
  if (!slot || slot->offset != value)
    slot = unique(Polynomial{{}, value, {value, value}, 0});
  return slot;
}

int64_t wrappingAdd(int64_t a, int64_t b) { return int64_t(uint64_t(a) + uint64_t(b)); }
int64_t wrappingMultiply(int64_t a, int64_t b) { return int64_t(uint64_t(a) * uint64_t(b)); }

std::strong_ordering compareAtoms(const Atom *a, const Atom *b) {
  if (a == b)
    return std::strong_ordering::equal;
  if (auto order = std::tie(a->kind, a->number, a->name, a->range) <=>
                   std::tie(b->kind, b->number, b->name, b->range);
      order != 0)
    return order;
  if (a->isVariable())
    return compareForms(a->extent.value_or(-1), b->extent.value_or(-1));
  return a->lhs != b->lhs ? compareForms(a->lhs, b->lhs) : compareForms(a->rhs, b->rhs);
}

std::strong_ordering compareFactors(const Term &a, const Term &b) {
  return std::lexicographical_compare_three_way(a.factors.begin(), a.factors.end(),
                                                b.factors.begin(), b.factors.end(), compareAtoms);
}

} // namespace

std::strong_ordering compareForms(Expr a, Expr b) {
  auto order = std::lexicographical_compare_three_way(
      a.terms().begin(), a.terms().end(), b.terms().begin(), b.terms().end(),
      [](const Term &x, const Term &y) {
        auto factors = compareFactors(x, y);
        return factors != 0 ? factors : x.coefficient <=> y.coefficient;
      });
  return order != 0 ? order : a.offset() <=> b.offset();
}

Expr::Expr(int64_t value) : polynomial(constant(value)) {}

Expr Expr::sum(SmallVector<Term, 4> terms, int64_t offset) {
  llvm::sort(terms, [](const Term &a, const Term &b) { return compareFactors(a, b) < 0; });
  Polynomial result{{}, offset, {}, 0};
  for (Term &term : terms) {
    if (!result.terms.empty() && result.terms.back().factors == term.factors)
      term.coefficient = wrappingAdd(term.coefficient, result.terms.pop_back_val().coefficient);
    if (term.coefficient != 0)
      result.terms.push_back(std::move(term));
  }
  for (const Term &term : result.terms)
    for (const Atom *atom : term.factors)
      result.complexity += 1 + atom->lhs.complexity() + atom->rhs.complexity();
  result.range = rangeOfSum(result.terms, offset);
  return {unique(std::move(result)), nullptr};
}

Expr Expr::of(const Term &term) {
  return term.factors.empty() ? Expr(term.coefficient) : sum({term}, 0);
}
Expr Expr::of(const Atom *atom) {
  thread_local DenseMap<const Atom *, Expr> known;
  auto found = known.find(atom);
  return found != known.end() ? found->second : known[atom] = of(Term{1, {atom}});
}

Expr Atom::intern() const { return Expr::of(unique(*this)); }

Expr Expr::symbol(StringRef name, Interval range) {
  return Atom{.kind = Atom::Kind::Symbol, .name = name.str(), .range = range}.intern();
}

Expr Expr::index(unsigned number) {
  return Atom{.kind = Atom::Kind::Index, .number = number}.intern();
}

Expr Expr::index(unsigned number, Expr extent) {
  if (extent == 0 || extent == 1)
    return 0;
  return Atom{.kind = Atom::Kind::Index, .number = number, .extent = extent}.intern();
}

Expr Expr::lane(unsigned axis, int64_t size) {
  if (size == 1)
    return 0;
  return Atom{.kind = Atom::Kind::Lane, .number = axis, .extent = size}.intern();
}

ArrayRef<Term> Expr::terms() const { return polynomial->terms; }
int64_t Expr::offset() const { return polynomial->offset; }
Interval Expr::range() const { return polynomial->range; }
int64_t Expr::complexity() const { return polynomial->complexity; }

std::optional<int64_t> Expr::asConstant() const {
  return isConstant() ? std::optional(offset()) : std::nullopt;
}

const Atom *Expr::asAtom() const {
  if (offset() != 0 || terms().size() != 1)
    return nullptr;
  const Term &term = terms().front();
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors.front() : nullptr;
}

bool Expr::isSymbol() const { return asAtom() && asAtom()->kind == Atom::Kind::Symbol; }

int64_t Expr::divisor() const {
  uint64_t result = AbsoluteValue(offset());
  for (const Term &term : terms())
    result = std::gcd(result, AbsoluteValue(term.coefficient));
  return result > INT64_MAX ? 2 : int64_t(result);
}

Expr operator+(Expr a, Expr b) {
  if (a == 0 || b == 0)
    return a == 0 ? b : a;
  return memoize(a, b, [&] {
    SmallVector<Term, 4> terms(a.terms());
    llvm::append_range(terms, b.terms());
    return Expr::sum(std::move(terms), wrappingAdd(a.offset(), b.offset()));
  });
}

Expr operator*(Expr a, Expr b) {
  if (a == 1 || b == 1)
    return a == 1 ? b : a;
  return memoize(a, b, [&] {
    SmallVector<Term, 4> terms;
    for (const Term &y : b.terms())
      terms.push_back({wrappingMultiply(y.coefficient, a.offset()), y.factors});
    for (const Term &x : a.terms()) {
      terms.push_back({wrappingMultiply(x.coefficient, b.offset()), x.factors});
      for (const Term &y : b.terms()) {
        Term &both = terms.emplace_back(wrappingMultiply(x.coefficient, y.coefficient));
        std::ranges::merge(x.factors, y.factors, std::back_inserter(both.factors),
                           [](const Atom *p, const Atom *q) { return compareAtoms(p, q) < 0; });
      }
    }
    return Expr::sum(std::move(terms), wrappingMultiply(a.offset(), b.offset()));
  });
}

void Expr::forEachVariable(function_ref<void(const Atom &)> visit) const {
  for (const Term &term : terms())
    for (const Atom *atom : term.factors) {
      if (atom->isVariable())
        visit(*atom);
      atom->lhs.forEachVariable(visit);
      atom->rhs.forEachVariable(visit);
    }
}

static bool involves(const Atom *atom, Expr variable) {
  return atom->isVariable() ? atom == variable.asAtom()
                            : atom->lhs.dependsOn(variable) || atom->rhs.dependsOn(variable);
}

bool Expr::dependsOn(Expr variable) const {
  return llvm::any_of(terms(), [&](const Term &term) {
    return llvm::any_of(term.factors, [&](const Atom *atom) { return involves(atom, variable); });
  });
}

std::optional<Expr> Expr::strideAlong(Expr variable) const {
  Expr stride = 0;
  for (Term term : terms()) {
    auto *position = llvm::find(term.factors, variable.asAtom());
    bool isFactor = position != term.factors.end();
    if (isFactor)
      term.factors.erase(position);
    if (llvm::any_of(term.factors, [&](const Atom *atom) { return involves(atom, variable); }))
      return std::nullopt;
    if (isFactor)
      stride += of(term);
  }
  return stride;
}

Expr Expr::substitute(function_ref<std::optional<Expr>(const Atom &)> replacement) const {
  // A size such as floordiv(height + 1, 2) stands in most terms of an address.
  SmallDenseMap<const Atom *, Expr, 16> known;
  auto inSum = [&](auto &self, Expr e) -> Expr {
    auto inAtom = [&](const Atom *atom) {
      if (auto found = known.find(atom); found != known.end())
        return found->second;
      std::optional<Expr> value;
      if (atom->isVariable())
        value = replacement(*atom);
      else if (Expr lhs = self(self, atom->lhs), rhs = self(self, atom->rhs);
               lhs != atom->lhs || rhs != atom->rhs)
        value = Atom::apply(atom->kind, lhs, rhs);
      return known[atom] = value ? *value : of(atom);
    };
    // Partial sums are not interned, which would take time quadratic in the terms.
    SmallVector<Term, 4> terms;
    int64_t offset = e.offset();
    bool isChanged = false;
    for (const Term &term : e.terms()) {
      if (llvm::all_of(term.factors, [&](const Atom *a) { return inAtom(a).asAtom() == a; })) {
        terms.push_back(term);
        continue;
      }
      Expr product = term.coefficient;
      for (const Atom *atom : term.factors)
        product *= inAtom(atom);
      llvm::append_range(terms, product.terms());
      offset = wrappingAdd(offset, product.offset());
      isChanged = true;
    }
    return isChanged ? sum(std::move(terms), offset) : e;
  };
  return inSum(inSum, *this);
}

Expr Expr::substitute(Expr variable, Expr value) const {
  const Atom *wanted = variable.asAtom();
  return substitute(
      [&](const Atom &atom) { return &atom == wanted ? std::optional(value) : std::nullopt; });
}

Expr Expr::at(ArrayRef<Expr> indices) const {
  return substitute([&](const Atom &atom) {
    return atom.kind == Atom::Kind::Index ? std::optional(indices[atom.number]) : std::nullopt;
  });
}

} // namespace corbel
