// Evaluates symbolic expressions with integer arithmetic.

#include "targets/llvm/Integers.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace corbel {

using arith::CmpIPredicate;
using Kind = Atom::Kind;

Value Integers::constant(int64_t value) { return b.constant(b.getIntegerAttr(type, value), {}); }

int64_t Integers::loopDepth(const Term &term) const {
  int64_t deepest = 0;
  Expr::of(term).forEachVariable([&](const Atom &atom) {
    if (atom.kind != Kind::Index)
      return;
    int64_t depth = 0;
    for (Region *region = Value(indices[atom.number]).getParentRegion(); region;
         region = region->getParentRegion())
      ++depth;
    deepest = std::max(deepest, depth);
  });
  return deepest;
}

SmallVector<Value> Integers::parts(Expr e) {
  std::map<int64_t, Value> sums;
  for (const Term &term : e.terms()) {
    Value product = constant(term.coefficient);
    for (const Atom *atom : term.factors)
      product = b.createOrFold<arith::MulIOp>(evaluate(*atom), product);
    Value &sum = sums[loopDepth(term)];
    sum = sum ? arith::AddIOp::create(b, sum, product) : product;
  }
  SmallVector<Value> list(llvm::make_second_range(sums));
  if (e.offset() != 0 || list.empty())
    list.push_back(constant(e.offset()));
  return list;
}

Value Integers::evaluate(Expr e) {
  Value sum;
  for (Value part : parts(e))
    sum = sum ? arith::AddIOp::create(b, sum, part) : part;
  return sum;
}

Value Integers::holds(IndexRef conditions) {
  Value all = b.constant(b.getBoolAttr(true), {});
  for (Expr condition : conditions) {
    // Conditions that differ in their constant then share the rest.
    Value variable = evaluate(condition - condition.offset());
    Value one =
        arith::CmpIOp::create(b, CmpIPredicate::sge, variable, constant(-condition.offset()));
    all = b.createOrFold<arith::AndIOp>(one, all);
  }
  return all;
}

Value Integers::evaluate(const Atom &atom) {
  if (Value value = known.lookup(&atom))
    return value;
  Value value = compute(atom);
  return known[&atom] = value;
}

Value Integers::compute(const Atom &atom) {
  if (atom.kind == Kind::Symbol) {
    Value size = symbols.at(Expr::of(&atom));
    return size.getType() == type ? size : arith::TruncIOp::create(b, type, size);
  }
  if (atom.kind == Kind::Index) {
    Value index = indices[atom.number];
    if (isa<VectorType>(index.getType()))
      index = vector::ExtractOp::create(b, index, lane);
    return b.createOrFold<arith::IndexCastOp>(type, index);
  }
  if (atom.kind == Kind::FloorDiv || atom.kind == Kind::Mod)
    return divide(atom);
  Value x = evaluate(atom.lhs), y = evaluate(atom.rhs);
  if (atom.kind == Kind::Min)
    return arith::MinSIOp::create(b, x, y);
  if (atom.kind == Kind::Max)
    return arith::MaxSIOp::create(b, x, y);
  return arith::SelectOp::create(b, arith::CmpIOp::create(b, CmpIPredicate::eq, x, constant(1)), y,
                                 x);
}

Value Integers::divide(const Atom &atom) {
  bool wantsQuotient = atom.kind == Kind::FloorDiv;
  Value x = evaluate(atom.lhs), y = evaluate(atom.rhs), zero = constant(0);
  if (int64_t divisor = atom.rhs.asConstant().value_or(0); llvm::isPowerOf2_64(divisor))
    return wantsQuotient
               ? arith::ShRSIOp::create(b, x, constant(llvm::Log2_64(divisor))).getResult()
               : arith::AndIOp::create(b, x, constant(divisor - 1)).getResult();
  // The address of a masked access into an empty tensor is computed all the same.
  if (isEqual(atom.rhs, 0) != Answer::No)
    y = arith::SelectOp::create(b, arith::CmpIOp::create(b, CmpIPredicate::eq, y, zero),
                                constant(1), y);
  if (isNonNegative(atom.lhs) && isNonNegative(atom.rhs))
    return wantsQuotient ? arith::DivUIOp::create(b, x, y).getResult()
                         : arith::RemUIOp::create(b, x, y).getResult();
  // Truncation went the wrong way if the remainder's sign is not the divisor's.
  Value rest = arith::RemSIOp::create(b, x, y);
  Value isWrong = arith::AndIOp::create(
      b, arith::CmpIOp::create(b, CmpIPredicate::ne, rest, zero),
      arith::CmpIOp::create(b, CmpIPredicate::slt, arith::XOrIOp::create(b, rest, y), zero));
  Value fix = arith::SelectOp::create(b, isWrong, wantsQuotient ? constant(-1) : y, zero);
  return arith::AddIOp::create(b, wantsQuotient ? arith::DivSIOp::create(b, x, y) : rest, fix);
}

} // namespace corbel
