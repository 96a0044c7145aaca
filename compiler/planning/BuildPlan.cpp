// Turns a function of calls on tensors into a plan of launches on buffers.

#include "dialects/plan/Plan.h"

#include "compiler/Passes.h"
#include "dialects/tile/Tile.h"

using namespace mlir;

namespace corbel {

#define GEN_PASS_DEF_BUILDPLAN
#include "compiler/Passes.h.inc"

namespace {

class Planner {
public:
  explicit Planner(func::FuncOp function) : function(function), b(function) {}

  void run() {
    auto entry = plan::EntryOp::create(b, function.getLoc(), function.getName());
    b.createBlock(&entry.getSteps());
    for (BlockArgument input : function.getArguments())
      buffers[input] = declare<plan::InputOp>(
          input, function.getArgAttr(input.getArgNumber(), graph::nameAttribute));

    // A kernel writes straight into the first output that wants its result.
    SmallVector<std::pair<Value, Value>> outputs;
    for (auto [position, tensor] :
         llvm::enumerate(function.front().getTerminator()->getOperands())) {
      Value output =
          declare<plan::OutputOp>(tensor, function.getResultAttr(position, graph::nameAttribute));
      outputs.emplace_back(tensor, output);
      if (tensor.getDefiningOp<func::CallOp>())
        buffers.try_emplace(tensor, output);
    }

    for (Operation &op : function.front().without_terminator())
      convert(&op);
    for (auto [tensor, output] : outputs)
      if (Value source = bufferOf(tensor); source != output)
        plan::CopyOp::create(b, tensor.getLoc(), source, output);
    function.erase();
  }

private:
  static plan::BufferType bufferType(Value tensor) {
    return plan::BufferType::get(graph::typeOf(tensor));
  }

  template <typename Op> Value declare(Value tensor, Attribute name) {
    auto text = dyn_cast_or_null<StringAttr>(name);
    return Op::create(b, tensor.getLoc(), bufferType(tensor), text ? text : b.getStringAttr(""));
  }

  Value bufferOf(Value tensor) {
    Value &buffer = buffers[tensor];
    if (buffer)
      return buffer;
    if (tensor.getDefiningOp<func::CallOp>())
      return buffer = plan::TemporaryOp::create(b, tensor.getLoc(), bufferType(tensor));
    return buffer = plan::WeightOp::create(b, tensor.getLoc(), bufferType(tensor),
                                           constants.lookup(tensor));
  }

  void convert(Operation *op) {
    if (auto call = dyn_cast<func::CallOp>(op)) {
      SmallVector<Value> arguments;
      for (Value tensor : llvm::concat<Value>(call.getOperands(), call.getResults()))
        arguments.push_back(bufferOf(tensor));
      auto launch = plan::LaunchOp::create(b, op->getLoc(), call.getCalleeAttr(), arguments);
      launch->setDiscardableAttrs(op->getDiscardableAttrDictionary());
    } else if (auto require = dyn_cast<graph::RequireOp>(op)) {
      plan::RequireOp::create(b, op->getLoc(), require.getValue(), require.getMessage());
    } else {
      // What fusion left is the arithmetic on constants that makes the weights.
      b.clone(*op, constants);
    }
  }

  func::FuncOp function;
  OpBuilder b;
  DenseMap<Value, Value> buffers;
  IRMapping constants;
};

struct BuildPlan : impl::BuildPlanBase<BuildPlan> {
  void runOnOperation() override {
    for (auto function : llvm::to_vector(getOperation().getOps<func::FuncOp>()))
      if (!tile::isKernel(function))
        Planner(function).run();
  }
};

} // namespace
} // namespace corbel
