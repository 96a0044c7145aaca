// The pick-logits pass: computes logits only for the tokens that the caller picks.

#include "compiler/Passes.h"
#include "compiler/decoder/Decoder.h"
#include "compiler/decoder/Rows.h"
#include "compiler/simplify/Access.h"

using namespace mlir;
using namespace corbel::graph;

namespace corbel {

#define GEN_PASS_DEF_PICKLOGITS
#include "compiler/Passes.h.inc"

namespace {

class Picker {
public:
  explicit Picker(func::FuncOp function)
      : function(function), count(Expr::symbol("picks", {0, decoder::maxBatch})),
        picks(addArgument(function, {"picks"},
                          graph::TensorType::get(count, Builder(function).getI32Type()))) {}

  void run() {
    Block &body = function.front();
    Operation *end = body.getTerminator();
    wanted[&end->getOpOperand(0)] = 0;
    for (Operation &op : llvm::reverse(body.without_terminator()))
      if (std::optional<int64_t> axis = commonAxis(&op); axis && passOn(&op, *axis)) {
        for (OpOperand &use : op.getUses())
          wanted.erase(&use);
        op.getResult(0).setType(typeOf(op.getResult(0)).with(pickedShape(op.getResult(0), *axis)));
      }
    for (auto [use, axis] : wanted)
      use->set(pick(use->get(), axis));
    function.setType(
        Builder(function).getFunctionType(body.getArgumentTypes(), end->getOperandTypes()));
  }

private:
  /// The axis of tokens, if every reader of the result wants only the picked ones.
  std::optional<int64_t> commonAxis(Operation *op) const {
    if (op->getNumResults() != 1 || op->use_empty())
      return std::nullopt;
    int64_t axis = wanted.lookup(&*op->use_begin());
    auto agrees = [&](OpOperand &use) {
      return wanted.contains(&use) && wanted.lookup(&use) == axis;
    };
    return llvm::all_of(op->getUses(), agrees) ? std::optional(axis) : std::nullopt;
  }

  /// Asks for the same tokens of the operands, if those are all that `op` needs.
  bool passOn(Operation *op, int64_t axis) {
    auto ask = [&](MutableArrayRef<OpOperand> operands, int64_t along) {
      for (OpOperand &operand : operands)
        wanted[&operand] = along;
      return true;
    };
    MutableArrayRef<OpOperand> operands = op->getOpOperands();
    return TypeSwitch<Operation *, bool>(op)
        .Case<MapOp, AllReduceOp>([&](auto) { return ask(operands, axis); })
        .Case([&](AllGatherOp) { return ask(operands, axis - 1); })
        .Case([&](NormalizeOp norm) {
          return !llvm::is_contained(norm.getAxes(), axis) && ask(operands, axis);
        })
        .Case([&](MatMulOp product) {
          return rankOf(product.getRhs()) == 2 && axis + 1 < rankOf(product) &&
                 ask(operands.take_front(), axis);
        })
        .Case([&](ViewOp view) {
          IndexRef map = view.getMap();
          Expr token = identityMap(shapeOf(view))[axis];
          int64_t along = llvm::find(map, token) - map.begin();
          if (llvm::count_if(map, [&](Expr e) { return e.dependsOn(token); }) != 1 ||
              along == std::ssize(map) || shapeOf(view.getSource())[along] != decoder::tokens())
            return false;
          view.setMap(applyMap(map, identityMap(pickedShape(view, axis))));
          return ask(operands, along);
        })
        .Default(false);
  }

  Shape pickedShape(Value tensor, int64_t axis) const {
    Shape shape(shapeOf(tensor));
    shape[axis] = count;
    return shape;
  }

  Value pick(Value tensor, int64_t axis) {
    Value &picked = known[{tensor, axis}];
    if (picked)
      return picked;
    OpBuilder b(tensor.getContext());
    b.setInsertionPointAfterValue(tensor);
    simplify::Access access(tensor);
    auto varies = [&](Expr e) { return e.dependsOn(identityMap(shapeOf(tensor))[axis]); };
    if (!tensor.getDefiningOp<SplatOp>() && llvm::any_of(access.index, varies))
      return picked = decoder::takeRows(b, tensor.getLoc(), tensor, axis, picks);
    Shape shape = pickedShape(tensor, axis);
    Index index = identityMap(shape);
    index[axis] = 0;
    return picked = view(b, tensor.getLoc(), tensor, shape, index);
  }

  func::FuncOp function;
  Expr count;
  Value picks;
  /// The uses that want only the picked tokens, and on which axis those are.
  llvm::MapVector<OpOperand *, int64_t> wanted;
  DenseMap<std::pair<Value, int64_t>, Value> known;
};

struct PickLogits : impl::PickLogitsBase<PickLogits> {
  void runOnOperation() override {
    Picker(getOperation()).run();
    eraseUnused(getOperation().front());
  }
};

} // namespace
} // namespace corbel
