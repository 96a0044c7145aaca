// Compiles symbolic expressions into an entry point's shape program.

#include "compiler/package/ShapeProgram.h"

namespace corbel {

using artifact::ShapeOp;

uint32_t ShapeProgram::append(ShapeOp op, uint32_t lhs, uint32_t rhs, int64_t immediate) {
  entry.shapeProgram.emplace_back(op, lhs, rhs, immediate);
  return entry.shapeProgram.size() - 1;
}

uint32_t ShapeProgram::add(Expr e) {
  if (auto found = known.find(e); found != known.end())
    return found->second;
  uint32_t position = compute(e);
  return known[e] = position;
}

std::vector<uint32_t> ShapeProgram::add(llvm::ArrayRef<Expr> list) {
  std::vector<uint32_t> positions;
  for (Expr e : list)
    positions.push_back(add(e));
  return positions;
}

uint32_t ShapeProgram::numberOf(Expr symbol) {
  uint32_t position = add(symbol);
  return entry.shapeProgram[position].immediate();
}

uint32_t ShapeProgram::compute(Expr e) {
  auto binary = [&](ShapeOp op, Expr lhs, Expr rhs) {
    uint32_t first = add(lhs);
    return append(op, first, add(rhs));
  };
  if (e.isConstant())
    return append(ShapeOp::Constant, 0, 0, e.offset());
  if (const Atom *atom = e.asAtom())
    return compute(*atom);
  Term last = e.terms().back();
  if (Expr term = Expr::of(last); term != e)
    return binary(ShapeOp::Add, e - term, term);
  Expr factor = Expr::of(last.factors.pop_back_val());
  return binary(ShapeOp::Mul, Expr::of(last), factor);
}

uint32_t ShapeProgram::compute(const Atom &atom) {
  using Kind = Atom::Kind;
  if (atom.kind == Kind::Symbol) {
    entry.symbols.push_back(atom.name);
    return append(ShapeOp::Symbol, 0, 0, int64_t(entry.symbols.size()) - 1);
  }
  Expr a = atom.lhs, b = atom.rhs;
  if (atom.kind == Kind::Broadcast)
    return add(b + min(max(a - 1, 1 - a), 1) * (a - b));
  constexpr std::array ops = {ShapeOp::FloorDiv, ShapeOp::Mod, ShapeOp::Min, ShapeOp::Max};
  uint32_t first = add(a);
  return append(ops.at(size_t(atom.kind) - size_t(Kind::FloorDiv)), first, add(b));
}

} // namespace corbel
