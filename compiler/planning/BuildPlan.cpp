// Turns a function of calls on tensors into a plan of launches on buffers. The bodies of its ifs
// and loops are inlined.

#include "dialects/plan/Plan.h"

#include "compiler/Passes.h"
#include "compiler/decoder/Decoder.h"
#include "compiler/training/Attributes.h"
#include "dialects/graph/Ports.h"
#include "dialects/tile/Tile.h"

using namespace mlir;

namespace corbel {

#define GEN_PASS_DEF_BUILDPLAN
#include "compiler/Passes.h.inc"

namespace {

class Planner {
public:
  Planner(func::FuncOp function, SymbolTable &functions)
      : function(function), functions(functions), b(function) {}

  void run() {
    auto entry = plan::EntryOp::create(b, function.getLoc(), function.getName());
    b.createBlock(&entry.getSteps());
    llvm::StringMap<Value> states;
    for (BlockArgument input : function.getArguments()) {
      auto port = graph::Port::ofArgument(function, input.getArgNumber());
      buffers[input] = declare<plan::InputOp>(input, port);
      if (port.role != training::ownedRole)
        continue;
      states[port.name] = input;
      if (Attribute initial = function.getArgAttr(input.getArgNumber(), training::initialAttribute))
        buffers[input].getDefiningOp()->setAttr(training::initialAttribute, initial);
    }
    for (Operation &op : function.front())
      lastStep = graph::isStep(&op) ? &op : lastStep;

    // A kernel writes straight into the first output that wants its result, if its size is known
    // from the start.
    SmallVector<std::pair<Value, Value>> outputs;
    for (auto [position, tensor] :
         llvm::enumerate(function.front().getTerminator()->getOperands())) {
      auto port = graph::Port::ofResult(function, position);
      Value state = port.role == training::ownedRole ? states.lookup(port.name) : Value();
      Value output = state ? buffers[state] : declare<plan::OutputOp>(tensor, port);
      outputs.emplace_back(tensor, output);
      if (auto call = tensor.getDefiningOp<func::CallOp>();
          call && (!state || mayOverwrite(call, state)) &&
          llvm::all_of(graph::shapeOf(tensor), [&](Expr size) { return entry.inputsDecide(size); }))
        buffers.try_emplace(tensor, output);
    }

    convert(function.front());
    for (auto [tensor, output] : outputs)
      if (Value source = bufferOf(tensor); source != output)
        plan::CopyOp::create(b, tensor.getLoc(), source, output);
  }

private:
  static plan::BufferType bufferType(Value tensor) {
    return plan::BufferType::get(graph::typeOf(tensor));
  }

  template <typename Op> Value declare(Value tensor, graph::Port port) {
    return Op::create(b, tensor.getLoc(), bufferType(tensor), b.getStringAttr(port.name),
                      port.role.empty() ? StringAttr() : b.getStringAttr(port.role));
  }

  /// Whether a kernel may write a state's next value over it: no check can still fail the run,
  /// nothing reads the state later, and each element is read only where it is written.
  bool mayOverwrite(func::CallOp call, Value state) {
    if ((lastStep && call->isBeforeInBlock(lastStep)) ||
        llvm::any_of(state.getUsers(),
                     [&](Operation *user) { return call->isBeforeInBlock(user); }))
      return false;
    Block &body = functions.lookup<func::FuncOp>(call.getCallee()).front();
    DenseSet<Value> derived;
    for (auto [operand, argument] : llvm::zip_equal(call.getOperands(), body.getArguments()))
      if (operand == state)
        derived.insert(argument);
    for (Operation &op : body.without_terminator())
      if (llvm::any_of(op.getOperands(), [&](Value x) { return derived.contains(x); })) {
        if (!isa<graph::MapOp>(op))
          return false;
        derived.insert(op.getResult(0));
      }
    return true;
  }

  Value temporaryFor(Value tensor) {
    return plan::TemporaryOp::create(b, tensor.getLoc(), bufferType(tensor));
  }

  Value bufferOf(Value tensor) {
    Value &buffer = buffers[tensor];
    if (!buffer)
      buffer = constants.contains(tensor)
                   ? plan::WeightOp::create(b, tensor.getLoc(), bufferType(tensor),
                                            constants.lookup(tensor))
                   : temporaryFor(tensor);
    return buffer;
  }

  SmallVector<Value> buffersOf(ValueRange tensors) {
    return llvm::map_to_vector(tensors, [&](Value tensor) { return bufferOf(tensor); });
  }

  /// Whether nothing needs the operand's buffer after this use.
  bool isSpent(OpOperand &use) {
    Value tensor = use.get();
    auto input = bufferOf(tensor).getDefiningOp<plan::InputOp>();
    bool isOwned = input ? input.getRole() == decoder::stateRole
                         : bool(bufferOf(tensor).getDefiningOp<plan::TemporaryOp>());
    return isOwned && !borrowed.contains(tensor) &&
           llvm::all_of(tensor.getUses(), [&](OpOperand &other) {
             return &other == &use || other.getOwner()->isBeforeInBlock(use.getOwner());
           });
  }

  /// A temporary with the operand's contents, which its user may change or give away.
  Value take(OpOperand &use) {
    if (isSpent(use))
      return bufferOf(use.get());
    Value copy = temporaryFor(use.get());
    plan::CopyOp::create(b, use.getOwner()->getLoc(), bufferOf(use.get()), copy);
    return copy;
  }

  void move(Location location, IndexRef symbols, IndexRef values, MutableArrayRef<OpOperand> uses,
            ValueRange targets) {
    SmallVector<Value> sources, destinations;
    for (auto [use, destination] : llvm::zip_equal(uses, targets))
      if (Value source = take(use); source != destination) {
        sources.push_back(source);
        destinations.push_back(destination);
      }
    plan::MoveOp::create(b, location, symbols, values, sources, destinations);
  }

  void convertCall(func::CallOp call) {
    auto kernel = functions.lookup<func::FuncOp>(call.getCallee());
    SmallVector<Value> arguments = buffersOf(call.getOperands());
    Value result = call.getResult(0);
    if (kernel->hasAttr(tile::updatesAttribute)) {
      if (kernel.getArgument(0).hasOneUse() && isSpent(call->getOpOperand(0)) &&
          !buffers.contains(result))
        buffers[result] = arguments.front();
      else
        plan::CopyOp::create(b, call.getLoc(), arguments.front(), bufferOf(result));
    }
    arguments.push_back(bufferOf(result));
    auto launch = plan::LaunchOp::create(b, call.getLoc(), call.getCalleeAttr(), arguments);
    launch->setDiscardableAttrs(call->getDiscardableAttrDictionary());
  }

  void convertAppend(graph::AppendOp append) {
    Value longer = bufferOf(append);
    move(append.getLoc(), {}, {}, append.getListMutable(), longer);
    plan::InsertOp::create(b, append.getLoc(), bufferOf(append.getItem()), longer,
                           append.getList().getType().getNumBytes());
  }

  /// Fills `steps` with a body, which ends by setting the variables and moving its results to
  /// `results`. It owns its first arguments, which are `carried`, and borrows the `others`.
  void inlineBody(Region &steps, StringRef name, ValueRange carried, ValueRange others,
                  IndexRef variables, IndexRef values, ValueRange results) {
    Block &body = functions.lookup<func::FuncOp>(name).front();
    for (auto [argument, buffer] :
         llvm::zip_equal(body.getArguments(), llvm::concat<Value>(carried, others)))
      buffers[argument] = buffer;
    borrowed.insert_range(body.getArguments().take_back(others.size()));
    OpBuilder::InsertionGuard guard(b);
    b.createBlock(&steps);
    convert(body);
    move(steps.getLoc(), variables, values, body.getTerminator()->getOpOperands(), results);
  }

  void convertIf(graph::IfOp op) {
    SmallVector<Value> inputs = buffersOf(op.getInputs()), results = buffersOf(op.getOutputs());
    auto choice = plan::IfOp::create(b, op.getLoc(), op.getCondition());
    inlineBody(choice.getThenSteps(), op.getThenBranch(), {}, inputs, op.getVariables(),
               op.getThenValues(), results);
    inlineBody(choice.getElseSteps(), op.getElseBranch(), {}, inputs, op.getVariables(),
               op.getElseValues(), results);
  }

  void convertLoop(graph::LoopOp op) {
    SmallVector<Value> carried = buffersOf(op.getOutputs());
    SmallVector<Value> others = buffersOf(op.getInputs().drop_front(carried.size()));
    move(op.getLoc(), op.getVariables(), op.getFirst(),
         op->getOpOperands().take_front(carried.size()), carried);
    auto loop = plan::LoopOp::create(b, op.getLoc(), op.getCondition());
    inlineBody(loop.getSteps(), op.getCallee(), carried, others, op.getVariables(), op.getNext(),
               carried);
  }

  void convert(Block &block) {
    for (Operation &op : block.without_terminator())
      TypeSwitch<Operation *>(&op)
          .Case([&](func::CallOp call) { convertCall(call); })
          .Case([&](graph::AppendOp append) { convertAppend(append); })
          .Case([&](graph::IfOp choice) { convertIf(choice); })
          .Case([&](graph::LoopOp loop) { convertLoop(loop); })
          .Case([&](graph::RequireOp require) {
            plan::RequireOp::create(b, op.getLoc(), require.getValue(), require.getMessage());
          })
          .Case([&](graph::BindOp bind) {
            plan::ReadOp::create(b, op.getLoc(), bind.getSymbols(), bufferOf(bind.getSource()),
                                 bind.getMessage());
          })
          .Case<graph::AllReduceOp, graph::AllGatherOp>([&](auto collective) {
            Value source = bufferOf(collective.getSource());
            plan::CollectiveOp::create(b, op.getLoc(), source, bufferOf(collective),
                                       isa<graph::AllReduceOp>(op));
          })
          .Case([&](graph::HostOp host) {
            SmallVector<Value> inputs = buffersOf(host.getInputs());
            plan::HostOp::create(b, op.getLoc(), host.getFunction(), inputs,
                                 buffersOf(host.getOutputs()), host.getSymbols(),
                                 host.getIntegers(), host.getTexts());
          })
          // What fusion left is the arithmetic on constants that makes the weights.
          .Default([&](Operation *) { b.clone(op, constants); });
  }

  func::FuncOp function;
  SymbolTable &functions;
  OpBuilder b;
  Operation *lastStep = nullptr;
  DenseMap<Value, Value> buffers;
  /// The arguments of bodies whose buffers are still needed outside.
  DenseSet<Value> borrowed;
  IRMapping constants;
};

struct BuildPlan : impl::BuildPlanBase<BuildPlan> {
  void runOnOperation() override {
    SymbolTable functions(getOperation());
    auto graphs =
        llvm::filter_to_vector(getOperation().getOps<func::FuncOp>(), std::not_fn(tile::isKernel));
    for (func::FuncOp function : graphs)
      if (function.isPublic())
        Planner(function, functions).run();
    for (func::FuncOp function : graphs)
      function.erase();
  }
};

} // namespace
} // namespace corbel
