// The storage of a recurrence, and what makes one well formed.

#include "dialects/graph/Recurrence.h"

using namespace mlir;

namespace corbel::graph {

RecurrenceLayout::RecurrenceLayout(ValueRange variables, ArrayRef<int64_t> carried,
                                   ArrayRef<int64_t> kept) {
  for (auto [number, variable] : llvm::enumerate(variables)) {
    Place place{size, shapeOf(variable).drop_front(), llvm::is_contained(carried, int64_t(number)),
                llvm::is_contained(kept, int64_t(number))};
    Expr slots = (place.isKept ? shapeOf(variable).front() : 1) + place.isCarried;
    size += slots * product(place.slot);
    places.push_back(place);
  }
}

Expr RecurrenceLayout::offsetOf(size_t variable, Expr step, IndexRef position) const {
  const Place &place = places[variable];
  Expr slot = place.isKept ? step + place.isCarried : mod(step + 1, 1 + place.isCarried);
  return place.start + slot * product(place.slot) + linearize(position, place.slot);
}

void eraseUnusedInputs(RecurOp op) {
  Block &body = op.getBody().front();
  for (Operation &inner : llvm::make_early_inc_range(llvm::reverse(body)))
    if (isOpTriviallyDead(&inner))
      inner.erase();
  for (unsigned number = body.getNumArguments(); number-- > op.getCarried().size();)
    if (body.getArgument(number).use_empty()) {
      body.eraseArgument(number);
      op.getInputsMutable().erase(number);
    }
}

LogicalResult RecurOp::verify() {
  Block &body = getBody().front();
  if (body.empty() || !isa<YieldOp>(body.back()) || getVariables().empty())
    return emitOpError("needs a variable");
  for (Operation &op : body.without_terminator())
    if (!isa<SplatOp, IotaOp, MapOp, ViewOp, PadOp, ConcatOp, GatherOp, ReduceOp, MatMulOp>(op))
      return emitOpError() << "cannot hold " << op.getName();

  OperandRange variables = getVariables();
  size_t shared = getRowwise() ? 3 : 2;
  for (Value variable : variables)
    if (rankOf(variable) != 4 || elementTypeOf(variable) != getType().getElementType() ||
        shapeOf(variable).take_front(shared) != shapeOf(variables[0]).take_front(shared))
      return emitOpError() << "needs variables of rank 4 and of its element type, whose first "
                           << shared << " sizes agree";
  for (int64_t number : llvm::concat<const int64_t>(getCarried(), getKept()))
    if (size_t(number) >= variables.size())
      return emitOpError() << "has no variable " << number;

  auto expected = llvm::to_vector(getInputs().getTypes());
  for (auto [position, number] : llvm::enumerate(getCarried())) {
    TensorType type = typeOf(variables[number]);
    if (position >= expected.size() ||
        expected[position] != type.with(type.getShape().drop_front()))
      return emitOpError() << "needs an initial value for variable " << number;
    expected[position] = type;
  }
  if (!llvm::equal(body.getArgumentTypes(), expected))
    return emitOpError("needs an argument for each operand");
  if (Expr size = RecurrenceLayout(*this).size; getType().getShape() != ShapeRef(size))
    return emitOpError() << "needs a result of [" << size.str() << "]";
  return success();
}

} // namespace corbel::graph
