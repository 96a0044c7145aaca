// Stores the right operand of a product as panels.

#include "compiler/layout/Panels.h"

#include "compiler/quantization/Decoding.h"
#include "dialects/graph/Views.h"

using namespace mlir;

namespace corbel {

using namespace graph;
using simplify::Access;

Value viewPanels(OpBuilder &b, Location location, Value rhs, PanelShape panel, ShapeRef shape,
                 Index to) {
  int64_t depthAxis = rankOf(rhs) - 2;
  rhs =
      slice(b, location, rhs, depthAxis, 0, ceilDiv(shapeOf(rhs)[depthAxis], panel.run), panel.run);

  int64_t span = panel.group * panel.planes;
  Expr panels = ceilDiv(shapeOf(rhs).back(), panel.width),
       groups = ceilDiv(shapeOf(rhs)[depthAxis], span);
  Shape padded(shapeOf(rhs));
  padded[depthAxis] = groups * span;
  padded.back() = panels * panel.width;
  rhs = b.createOrFold<PadOp>(location, typeOf(rhs).with(padded), rhs, Index(padded.size(), 0),
                              numberOf(elementTypeOf(rhs), 0));

  Shape packed(ShapeRef(padded).drop_back(2));
  packed.insert(packed.begin() + 1, panels);
  packed.append({groups, panel.width});
  for (int64_t size : {panel.group, panel.planes})
    if (size > 1)
      packed.push_back(size);
  Index from = identityMap(packed);
  Expr inGroup = panel.planes > 1 ? from.pop_back_val() * panel.group : 0;
  inGroup += panel.group > 1 ? from.pop_back_val() : 0;
  from.back() += from[1] * panel.width;
  from.erase(from.begin() + 1);
  from[depthAxis] = from[depthAxis] * span + inGroup;
  rhs = view(b, location, rhs, packed, from);
  Value stored = PackOp::create(b, location, rhs.getType(), rhs);

  Expr column = to.pop_back_val(), step = floorDiv(to.pop_back_val(), panel.run);
  to.insert(to.begin() + 1, floorDiv(column, panel.width));
  to.append({floorDiv(step, span), mod(column, panel.width)});
  if (panel.group > 1)
    to.push_back(mod(step, panel.group));
  if (panel.planes > 1)
    to.push_back(mod(floorDiv(step, panel.group), panel.planes));
  return view(b, location, stored, shape, to);
}

Value packPanels(OpBuilder &b, const Product &product, Value rhs, PanelShape panel) {
  return viewPanels(b, product.op->getLoc(), product.asRhs(b, rhs), panel, shapeOf(rhs),
                    product.positionInRhs(identityMap(shapeOf(rhs))));
}

/// For how many steps of `k`, at most `depth`, an index stays the same.
static int64_t runAlong(IndexRef index, Expr k, int64_t depth) {
  auto isSteady = [&](int64_t run) {
    Expr step = Expr::lane(0, run), first = run * Expr::lane(1, divideUp(depth, run));
    return llvm::none_of(index,
                         [&](Expr e) { return e.substitute(k, first + step).dependsOn(step); });
  };
  int64_t longest = 1;
  for (Expr e : index)
    for (const Term &term : e.terms())
      for (const Atom *atom : term.factors)
        if (atom->kind == Atom::Kind::FloorDiv && atom->rhs.offset() > longest &&
            isSteady(atom->rhs.offset()))
          longest = atom->rhs.offset();
  return isSteady(depth) ? depth : longest;
}

Value packDecodedPanels(OpBuilder &b, const Product &product, PanelShape panel) {
  Value rhs = product.op->getOperand(1);
  Index index = identityMap(shapeOf(rhs));
  Decoding decoding(rhs);
  return decoding.rebuild(b, [&](Access input) {
    if (auto pack = input.tensor.getDefiningOp<PackOp>())
      input.tensor = pack.getSource();
    Value tensor = input.materialize(b, product.op->getLoc(), shapeOf(rhs));
    int64_t run = runAlong(input.index, index[index.size() - 2], product.depth.back().offset());
    // In panels, a parameter with no runs would be as large as the codes.
    bool isScalar = llvm::all_of(input.index, [](Expr e) { return e.isConstant(); }) ||
                    input.tensor.getDefiningOp<SplatOp>();
    if (!decoding.isCodes(input) && (isScalar || run == 1))
      return tensor;
    return packPanels(b, product, tensor,
                      {panel.width, decoding.isCodes(input) ? panel.group : 1, run,
                       elementsPerGroup(elementTypeOf(tensor))});
  });
}

} // namespace corbel
