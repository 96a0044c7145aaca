// Finds the numbers in a kernel that could pass 32 bits although all its buffers are small.

#include "compiler/fusion/Calls.h"
#include "dialects/graph/Graph.h"
#include "targets/gpu/Device.h"

using namespace mlir;

namespace corbel::gpu {

using namespace graph;

/// What `e` divides, at any depth.
static void collectDividends(Expr e, Index &dividends) {
  for (const Term &term : e.terms())
    for (const Atom *atom : term.factors) {
      if (atom->isVariable())
        continue;
      if (atom->kind == Atom::Kind::FloorDiv || atom->kind == Atom::Kind::Mod)
        dividends.push_back(atom->lhs);
      collectDividends(atom->lhs, dividends);
      collectDividends(atom->rhs, dividends);
    }
}

/// A tensor that is fused away has no buffer to limit it. Its positions are counted in one number
/// where it is reshaped or reduced, and along each of its axes. A packed tensor has more positions
/// than its buffer has bytes.
static Index countsIn(func::FuncOp fused) {
  Index counts;
  for (Type type : llvm::concat<const Type>(fused.getArgumentTypes(), fused.getResultTypes()))
    counts.push_back(cast<graph::TensorType>(type).getNumElements());
  fused.walk([&](Operation *op) {
    for (Value result : op->getResults())
      llvm::append_range(counts, shapeOf(result));
    if (auto reduce = dyn_cast<ReduceOp>(op))
      counts.push_back(product(permute(shapeOf(reduce.getSource()), reduce.getAxes())));
    auto view = dyn_cast<ViewOp>(op);
    if (!view)
      return;
    Index dividends, last;
    for (Expr coordinate : view.getMap())
      collectDividends(coordinate, dividends);
    for (Expr size : shapeOf(view))
      last.push_back(size - 1);
    for (Expr dividend : dividends)
      counts.append({dividend.at(last), dividend.at(Index(last.size(), 0))});
  });
  return counts;
}

bool hasLargeNumber(Expr e) {
  constexpr int spareBits = 31;
  auto inAtom = [](const Atom *atom) {
    return !atom->isVariable() && (hasLargeNumber(atom->lhs) || hasLargeNumber(atom->rhs));
  };
  return !llvm::isInt<spareBits>(e.offset()) || llvm::any_of(e.terms(), [&](const Term &term) {
    return !llvm::isInt<spareBits>(term.coefficient) || llvm::any_of(term.factors, inAtom);
  });
}

void DeviceTarget::tile(func::FuncOp function, bool plain) const {
  // The runtime checks each size and each buffer. A kernel with an empty one does nothing.
  auto isCheckedAnyway = [&](Expr count) {
    auto covers = [&](Type type) {
      Expr room = cast<graph::TensorType>(type).getNumBytes() - count;
      return isNonNegative(room.substitute([](const Atom &atom) { return Expr::of(&atom) + 1; }));
    };
    return count.range().high <= INT32_MAX || (count - count.offset()).isSymbol() ||
           llvm::any_of(function.getArgumentTypes(), covers) ||
           llvm::any_of(function.getResultTypes(), covers);
  };
  SetVector<Expr> reach;
  for (Expr count : countsIn(function))
    if (!isCheckedAnyway(count))
      reach.insert(count);
  Target::tile(function, plain);
  if (!reach.empty())
    function->setAttr(reachAttribute,
                      ExprListAttr::get(function.getContext(), reach.getArrayRef()));
}

} // namespace corbel::gpu
