// The gradients of elementwise functions.

#include "compiler/training/Gradients.h"

#include <numbers>

using namespace mlir;

namespace corbel::training {

using namespace graph;

/// Enough for the longest activation, which is the GELU with tanh.
constexpr int maxRecomputedDepth = 8;

static Tensor recall(Builder &b, Value tensor, int depth) {
  auto map = tensor.getDefiningOp<MapOp>();
  if (!map || depth == 0 ||
      !isa<FloatType>(elementTypeOf(map.getOperand(map.getNumOperands() - 1))) ||
      !llvm::all_of(tensor.getUsers(), llvm::IsaPred<MapOp>))
    return {b, tensor};
  SmallVector<Value> operands;
  for (Value operand : map.getInputs())
    operands.push_back(recall(b, operand, depth - 1));
  return recomputed({b, MapOp::create(b, b.location, map.getType(), map.getKind(), operands)});
}

Tensor recall(Builder &b, Value tensor) { return recall(b, tensor, maxRecomputedDepth); }

Tensor gradient(MapOp op, unsigned operand, Tensor g) {
  Builder &b = g.builder();
  auto input = [&](unsigned number) { return recall(b, op.getOperand(number)); };
  auto result = [&] { return recall(b, op); };
  auto times = [&](Tensor derivative) { return where(equal(g, 0), 0, g * derivative); };
  auto isNumber = [&](unsigned number) { return op.getOperand(number).getDefiningOp<SplatOp>(); };
  unsigned other = 1 - operand;

  switch (op.getKind()) {
  case MapKind::Cast:
  case MapKind::Add:
    return g;
  case MapKind::Neg:
    return -g;
  case MapKind::Sub:
    return operand == 0 ? g : -g;
  case MapKind::Abs:
    return where(input(0) > 0, g, where(input(0) < 0, -g, 0));
  case MapKind::Sqrt:
    return times(0.5 / result());
  case MapKind::Exp:
    return times(result());
  case MapKind::Log:
    return times(1 / input(0));
  case MapKind::Tanh:
    return times(1 - square(result()));
  case MapKind::Erf:
    return times(2 * std::numbers::inv_sqrtpi * exp(-square(input(0))));
  case MapKind::Sin:
    return times(cos(input(0)));
  case MapKind::Cos:
    return times(-sin(input(0)));
  case MapKind::Mul:
    return isNumber(other) ? g * input(other) : times(input(other));
  case MapKind::Div:
    return times((operand == 0 ? Operand(1) : Operand(-result())) / input(1));
  case MapKind::Rem:
    return operand == 0 ? g : times(round((result() - input(0)) / input(1)));
  case MapKind::Pow:
    return times(operand == 0 ? where(equal(input(1), 0), 0, input(1) * pow(input(0), input(1) - 1))
                              : where(equal(input(0), 0), 0, result() * log(input(0))));
  case MapKind::Min:
  case MapKind::Max:
    // A ReLU or a clip needs only its result, so what it read is not kept.
    if (isNumber(other))
      return where(equal(result(), input(other)), 0, g);
    return where(equal(result(), input(operand)), where(equal(input(0), input(1)), 0.5 * g, g), 0);
  case MapKind::Select:
    return operand == 1 ? where(input(0), g, 0) : where(input(0), 0, g);
  default:
    return {};
  }
}

} // namespace corbel::training
