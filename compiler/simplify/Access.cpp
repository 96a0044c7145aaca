// Looking through views, and small matchers and builders.

#include "compiler/simplify/Access.h"

#include "dialects/graph/Views.h"

#include "mlir/IR/Iterators.h"

using namespace mlir;
using namespace corbel::graph;

namespace corbel::simplify {

Access::Access(Value start) : Access(start, identityMap(shapeOf(start))) {}

Access::Access(Value start, IndexRef position) : tensor(start), index(position) {
  while (auto view = tensor.getDefiningOp<ViewOp>()) {
    if (!composesWith(tensor, index))
      break;
    index = applyMap(view.getMap(), index);
    tensor = view.getSource();
  }
}

bool Access::is(MapKind kind) const {
  auto op = tensor.getDefiningOp<MapOp>();
  return op && op.getKind() == kind;
}

Access Access::operand(unsigned number) const {
  return {tensor.getDefiningOp()->getOperand(number), index};
}

Value Access::materialize(OpBuilder &builder, Location location, ShapeRef shape) const {
  return view(builder, location, tensor, shape, index);
}

bool isPerChannel(const Access &access, ShapeRef shape) {
  if (access.tensor.getDefiningOp<SplatOp>())
    return true;
  const Atom *channel = identityMap(shape).back().asAtom();
  bool alone = true;
  for (Expr e : access.index)
    e.forEachVariable([&](const Atom &atom) { alone &= &atom == channel; });
  return alone;
}

Value channelsOf(OpBuilder &builder, Location location, const Access &access, ShapeRef shape) {
  Index position(shape.size(), 0);
  position.back() = Expr::index(0, shape.back());
  return view(builder, location, access.tensor, shape.back(), applyMap(access.index, position));
}

std::optional<double> floatSplatOf(Value tensor) {
  auto splat = tensor.getDefiningOp<SplatOp>();
  auto number = splat ? dyn_cast<FloatAttr>(splat.getValue()) : FloatAttr();
  return number ? std::optional(number.getValueAsDouble()) : std::nullopt;
}

std::optional<Scaling> asScaling(Value tensor) {
  auto op = tensor.getDefiningOp<MapOp>();
  if (!op || (op.getKind() != MapKind::Mul && op.getKind() != MapKind::Div))
    return std::nullopt;
  bool divides = op.getKind() == MapKind::Div;
  unsigned operand = !divides && floatSplatOf(op.getInputs()[0]) ? 1 : 0;
  std::optional<double> number = floatSplatOf(op.getInputs()[1 - operand]);
  if (!number || !std::isnormal(*number))
    return std::nullopt;
  return Scaling{operand, divides ? 1 / *number : *number};
}

bool isAtLeastAsPrecise(Type type, Type other) {
  return isa<FloatType>(type) && isa<FloatType>(other) &&
         (type == other || (!isMinifloat(type) &&
                            APFloat::isRepresentableBy(cast<FloatType>(other).getFloatSemantics(),
                                                       cast<FloatType>(type).getFloatSemantics())));
}

Operation *soleUserOf(Value tensor) { return tensor.hasOneUse() ? *tensor.user_begin() : nullptr; }

Value transposeMatrices(OpBuilder &builder, Location location, Value tensor) {
  auto order = llvm::to_vector(llvm::seq(rankOf(tensor)));
  std::swap(order.back(), order[order.size() - 2]);
  return transpose(builder, location, tensor, order);
}

void eraseUnused(Operation *root) {
  root->walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (op->getNumResults() > 0 && isOpTriviallyDead(op))
      op->erase();
  });
}

} // namespace corbel::simplify
