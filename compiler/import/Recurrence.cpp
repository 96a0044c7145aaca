// Builds a `graph.recur`, and reads its variables.

#include "compiler/import/Recurrence.h"

#include "dialects/graph/Recurrence.h"

using namespace mlir;
using namespace corbel::graph;

namespace corbel::importer {

Recurrence::Recurrence(Expr steps, ArrayRef<Tensor> initial, Independence independence)
    : builder(initial.front().builder()), steps(steps), independence(independence),
      outside(builder), inputs(initial.begin(), initial.end()), carried(initial.size()) {
  builder.setInsertionPointToEnd(&body.emplaceBlock());
  for (Tensor state : initial) {
    Shape shape(state.shape());
    shape.insert(shape.begin(), steps);
    body.addArgument(state.withShape(shape), builder.location);
  }
}

Tensor Recurrence::store(Tensor value) {
  variables.push_back(value);
  return value;
}

Tensor Recurrence::update(size_t state, Tensor value) {
  carried[state] = int64_t(variables.size());
  return store(value.conformTo(previous(state).shape()));
}

void Recurrence::finish(ArrayRef<Tensor> kept) {
  YieldOp::create(builder, builder.location, variables);
  outside.reset();
  // What the body reads from outside becomes an operand.
  DenseMap<Value, Value> arguments;
  for (Operation &inner : llvm::make_early_inc_range(body.front())) {
    if (isa<RequireOp>(inner))
      inner.moveBefore(builder.getInsertionBlock(), builder.getInsertionPoint());
    for (OpOperand &use : inner.getOpOperands()) {
      Value tensor = use.get();
      if (tensor.getParentBlock() == &body.front())
        continue;
      Value &argument = arguments[tensor];
      if (!argument) {
        inputs.push_back(tensor);
        argument = body.addArgument(tensor.getType(), builder.location);
      }
      use.set(argument);
    }
  }
  Integers numbers = llvm::map_to_vector(kept, [&](Tensor each) { return numberOf(each); });
  Expr size = RecurrenceLayout(variables, carried, numbers).size;
  op = RecurOp::create(builder, builder.location, typeOf(variables[0]).with(ShapeRef(size)), inputs,
                       carried, numbers, independence == Rowwise);
  op.getBody().takeBody(body);
}

int64_t Recurrence::numberOf(Tensor variable) const {
  return llvm::find(variables, variable.value()) - variables.begin();
}

Tensor Recurrence::all(Tensor variable) const {
  Index at = identityMap(variable.shape());
  Expr offset = RecurrenceLayout(op).offsetOf(numberOf(variable), at[0], IndexRef(at).drop_front());
  return Tensor(builder, RecurOp(op)).view(variable.shape(), offset);
}

Tensor Recurrence::last(Tensor variable) const {
  ShapeRef shape = variable.shape().drop_front();
  Expr offset = RecurrenceLayout(op).offsetOf(numberOf(variable), steps - 1, identityMap(shape));
  return Tensor(builder, RecurOp(op)).view(shape, offset);
}

} // namespace corbel::importer
