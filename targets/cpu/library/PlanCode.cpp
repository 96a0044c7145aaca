// A plan as one LLVM function. Its blocks become basic blocks, its symbols variables, and each
// failure a return of a message.

#include "targets/cpu/library/PlanCode.h"

#include "runtime/artifact/Steps.h"
#include "runtime/support/Alignment.h"
#include "runtime/support/Text.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"

#include <set>

using namespace llvm;

namespace corbel::cpu {
namespace {

using artifact::BufferKind;
using artifact::ShapeOp;
using runtime::concat;
using runtime::printable;

class PlanEmitter {
public:
  PlanEmitter(Module &module, const Interface &interface, StringRef weights, uint64_t weightsOffset)
      : module(module), interface(interface), entry(interface.entry), plan(interface.plan),
        b(module.getContext()), integer(b.getInt64Ty()), pointer(b.getPtrTy()),
        weights(module.getOrInsertGlobal(weights, b.getInt8Ty())), weightsOffset(weightsOffset),
        taskType(FunctionType::get(b.getVoidTy(), {pointer, integer, integer, pointer}, false)),
        dispatch(defineDispatch()),
        run(Function::Create(FunctionType::get(pointer, pointer, false), Function::ExternalLinkage,
                             interface.name + "_run", module)),
        call(run->getArg(0)) {}

  void emit() {
    b.SetInsertPoint(newBlock());
    declareVariables();
    checkCall();

    std::vector<runtime::Block> blocks = runtime::outline(entry, plan);
    auto labels = map_to_vector(seq(blocks.size() + 1), [&](size_t) { return newBlock(); });
    b.CreateBr(labels.front());
    for (auto [index, block] : enumerate(blocks)) {
      enter(labels[index]);
      for (const artifact::RequirementT *requirement : block.requirements)
        check(*requirement);
      for (uint32_t step : seq(block.begin, block.end))
        emitStep(step);
      if (const artifact::JumpT *jump = plan.steps[block.begin]->action.AsJump())
        b.CreateCondBr(b.CreateIsNotNeg(shape(jump->condition)), labels[block.target],
                       labels[index + 1]);
      else
        b.CreateBr(labels[index + 1]);
    }

    enter(labels.back());
    for (auto [output, first] : zip(entry.outputs, interface.outputs))
      for (auto [axis, dim] : enumerate(output->dims))
        b.CreateStore(count(dim), field(call, first + 1 + axis));
    b.CreateRet(Constant::getNullValue(pointer));
  }

private:
  BasicBlock *newBlock() { return BasicBlock::Create(b.getContext(), "", run); }

  /// Symbols may have changed on the way here.
  void enter(BasicBlock *label) {
    b.SetInsertPoint(label);
    values.clear();
  }

  Value *field(Value *structure, size_t index) {
    return b.CreateConstGEP1_64(integer, structure, index);
  }
  Value *pointerAt(Value *structure, size_t index) {
    return b.CreateLoad(pointer, field(structure, index));
  }

  void require(Value *holds, const std::string &message) {
    if (holds == b.getTrue())
      return;
    BasicBlock *next = newBlock(), *&failure = failures[message];
    if (!failure)
      IRBuilder<>(failure = newBlock()).CreateRet(b.CreateGlobalString(message));
    b.CreateCondBr(holds, next, failure);
    b.SetInsertPoint(next);
  }

  /// dispatch(call, kernel, arguments, grid) hands a grid to the caller's threads, or runs it.
  Function *defineDispatch() {
    auto *type = FunctionType::get(b.getVoidTy(), {pointer, pointer, pointer, integer}, false);
    Function *function = Function::Create(type, Function::InternalLinkage, "dispatch", module);
    auto block = [&] { return BasicBlock::Create(b.getContext(), "", function); };
    BasicBlock *start = block(), *work = block(), *shared = block(), *alone = block(),
               *end = block();
    Value *own = function->getArg(0), *kernel = function->getArg(1),
          *arguments = function->getArg(2), *grid = function->getArg(3);
    b.SetInsertPoint(start);
    b.CreateCondBr(b.CreateIsNull(grid), end, work);
    b.SetInsertPoint(work);
    Value *parallel = pointerAt(own, Interface::Parallel);
    b.CreateCondBr(b.CreateAnd(b.CreateIsNotNull(parallel), b.CreateICmpSGT(grid, b.getInt64(1))),
                   shared, alone);
    b.SetInsertPoint(shared);
    b.CreateCall(type, parallel, {pointerAt(own, Interface::Context), kernel, arguments, grid});
    b.CreateBr(end);
    b.SetInsertPoint(alone);
    Value *scratch =
        b.CreatePtrAdd(pointerAt(own, Interface::Workspace), b.getInt64(interface.scratchOffset));
    b.CreateCall(taskType, kernel, {arguments, b.getInt64(0), grid, scratch});
    b.CreateBr(end);
    b.SetInsertPoint(end);
    b.CreateRetVoid();
    return function;
  }

  void declareVariables() {
    auto array = [&](size_t length) { return b.CreateAlloca(integer, b.getInt64(length)); };
    size_t mostBuffers = 1, mostSizes = 1;
    for (const auto &step : plan.steps)
      if (const artifact::LaunchT *launch = step->action.AsLaunch()) {
        mostBuffers = std::max(mostBuffers, launch->buffers.size());
        mostSizes = std::max(mostSizes, launch->sizes.size());
      }
    symbols = array(entry.symbols.size());
    buffers = array(mostBuffers);
    sizes = array(mostSizes);
    fault = b.CreateAlloca(b.getInt32Ty());
    arguments = array(4); // A CorbelKernelArguments.
    for (auto [index, part] : enumerate(std::array{buffers, sizes, fault}))
      b.CreateStore(part, field(arguments, index));
    b.CreateStore(b.getInt64(0), field(arguments, 3));
    b.CreateStore(b.getInt32(0), fault);

    for (const auto &exchanges : interface.temporaries.exchanges)
      for (auto [first, second] : exchanges)
        for (uint32_t buffer : {first, second})
          if (Value *&place = movedPlaces[buffer]; !place)
            b.CreateStore(b.getInt64(interface.temporaries.places[buffer].offset),
                          place = array(1));
  }

  void checkCall() {
    require(b.CreateIsNotNull(call), "the call is null");
    auto isAligned = [&](Value *address, uint64_t alignment) {
      return b.CreateAnd(
          b.CreateIsNotNull(address),
          b.CreateIsNull(b.CreateAnd(b.CreatePtrToInt(address, integer), alignment - 1)));
    };
    workspace = pointerAt(call, Interface::Workspace);
    require(
        isAligned(workspace, runtime::bufferAlignment),
        concat("the workspace is null, or not aligned to ", runtime::bufferAlignment, " bytes"));
    for (auto [symbol, index] : interface.sizes) {
      Value *size = b.CreateLoad(integer, field(call, index));
      require(b.CreateIsNotNeg(size),
              concat("dimension ", runtime::quote(entry.symbols[symbol]), " is negative"));
      b.CreateStore(size, field(symbols, symbol));
    }
    for (const auto &requirement : entry.requirements)
      check(*requirement);

    std::vector<bool> isLate = artifact::findLateValues(entry);
    auto checkTensors = [&](const char *role, const auto &tensors, ArrayRef<size_t> fields) {
      for (auto [tensor, index] : zip(tensors, fields)) {
        Value *isUsable = b.CreateIsNotNull(pointerAt(call, index));
        for (uint32_t dim : tensor->dims)
          if (!isLate[dim])
            isUsable = b.CreateOr(isUsable, b.CreateIsNull(count(dim)));
        require(isUsable, concat(role, " ", runtime::quote(tensor->name), " is null"));
      }
    };
    checkTensors("input", entry.inputs, interface.inputs);
    checkTensors("output", entry.outputs, interface.outputs);
  }

  //===--- Shapes -------------------------------------------------------------------------===//

  void check(const artifact::RequirementT &requirement) {
    require(b.CreateIsNotNeg(shape(requirement.value)), printable(requirement.message));
  }

  Value *count(uint32_t index) {
    Value *value = shape(index);
    require(b.CreateIsNotNeg(value), "a size would be negative");
    return value;
  }

  /// Without recursion, as a formula may be deep. Operands come before their users.
  Value *shape(uint32_t wanted) {
    std::set<uint32_t> needed;
    for (SmallVector<uint32_t> pending{wanted}; !pending.empty();) {
      uint32_t index = pending.pop_back_val();
      const artifact::ShapeValue &value = entry.shapeProgram[index];
      if (!values.contains(index) && needed.insert(index).second && value.op() > ShapeOp::Symbol)
        pending.append({value.lhs(), value.rhs()});
    }
    for (uint32_t index : needed) {
      Value *computed = compute(entry.shapeProgram[index]);
      values[index] = computed;
    }
    return values.at(wanted);
  }

  Value *compute(const artifact::ShapeValue &value) {
    if (value.op() == ShapeOp::Constant)
      return b.getInt64(value.immediate());
    if (value.op() == ShapeOp::Symbol)
      return b.CreateLoad(integer, field(symbols, value.immediate()));
    Value *x = values.at(value.lhs()), *y = values.at(value.rhs());
    switch (value.op()) {
    case ShapeOp::Add:
      return withoutOverflow(Intrinsic::sadd_with_overflow, x, y);
    case ShapeOp::Mul:
      return withoutOverflow(Intrinsic::smul_with_overflow, x, y);
    case ShapeOp::Min:
      return b.CreateBinaryIntrinsic(Intrinsic::smin, x, y);
    case ShapeOp::Max:
      return b.CreateBinaryIntrinsic(Intrinsic::smax, x, y);
    default:
      Value *quotient = floorDiv(x, y);
      return value.op() == ShapeOp::Mod ? b.CreateSub(x, b.CreateMul(quotient, y)) : quotient;
    }
  }

  Value *withoutOverflow(Intrinsic::ID operation, Value *x, Value *y) {
    Value *pair = b.CreateBinaryIntrinsic(operation, x, y);
    require(b.CreateNot(b.CreateExtractValue(pair, 1)), "a size overflows");
    return b.CreateExtractValue(pair, 0);
  }

  Value *floorDiv(Value *x, Value *y) {
    require(b.CreateIsNotNull(y), "a size is divided by zero");
    require(b.CreateICmpNE(x, b.getInt64(INT64_MIN)), "a size overflows");
    Value *isRoundedUp =
        b.CreateAnd(b.CreateIsNotNull(b.CreateSRem(x, y)), b.CreateIsNeg(b.CreateXor(x, y)));
    return b.CreateSub(b.CreateSDiv(x, y), b.CreateZExt(isRoundedUp, integer));
  }

  //===--- Steps --------------------------------------------------------------------------===//

  Value *address(uint32_t index) {
    const artifact::BufferT &buffer = *plan.buffers[index];
    if (buffer.kind == BufferKind::Input)
      return pointerAt(call, interface.inputs[buffer.index]);
    if (buffer.kind == BufferKind::Output)
      return pointerAt(call, interface.outputs[buffer.index]);
    if (buffer.kind == BufferKind::Weight)
      return b.CreatePtrAdd(weights, b.getInt64(buffer.extent.offset() - weightsOffset));
    if (Value *place = movedPlaces.lookup(index))
      return b.CreatePtrAdd(workspace, b.CreateLoad(integer, place));
    return b.CreatePtrAdd(workspace, b.getInt64(interface.temporaries.places[index].offset));
  }

  void emitStep(uint32_t step) {
    const artifact::ActionUnion &action = plan.steps[step]->action;
    if (const artifact::LaunchT *launch = action.AsLaunch()) {
      emitLaunch(*launch);
    } else if (const artifact::CopyT *copy = action.AsCopy()) {
      Value *offset = copy->offset < 0 ? b.getInt64(0) : count(copy->offset);
      Value *bytes = count(copy->bytes), *source = address(copy->source);
      b.CreateMemMove(b.CreatePtrAdd(address(copy->destination), offset), {}, source, {}, bytes);
    } else if (const artifact::ReadT *read = action.AsRead()) {
      for (auto [index, symbol] : enumerate(read->symbols)) {
        Value *value = b.CreateLoad(integer, field(address(read->buffer), index));
        require(b.CreateICmpSGE(value, b.getInt64(read->least)), printable(read->message));
        require(b.CreateICmpSLE(value, b.getInt64(read->greatest)), printable(read->message));
        b.CreateStore(value, field(symbols, symbol));
      }
    } else if (const artifact::MoveT *move = action.AsMove()) {
      auto moved = map_to_vector(move->values, [&](uint32_t value) { return shape(value); });
      for (auto [symbol, value] : zip(move->symbols, moved))
        b.CreateStore(value, field(symbols, symbol));
      for (auto [first, second] : interface.temporaries.exchanges[step]) {
        Value *place = b.CreateLoad(integer, movedPlaces[first]);
        b.CreateStore(b.CreateLoad(integer, movedPlaces[second]), movedPlaces[first]);
        b.CreateStore(place, movedPlaces[second]);
      }
    }
  }

  void emitLaunch(const artifact::LaunchT &launch) {
    for (auto [index, buffer] : enumerate(launch.buffers)) {
      Value *start = address(buffer);
      b.CreateStore(start, field(buffers, index));
    }
    for (auto [index, size] : enumerate(launch.sizes)) {
      Value *value = shape(size);
      b.CreateStore(value, field(sizes, index));
    }
    Value *kernel =
        module.getOrInsertFunction(interface.variant.kernels[launch.kernel]->symbol, taskType)
            .getCallee();
    b.CreateCall(dispatch, {call, kernel, arguments, count(launch.grid)});
    for (auto [index, message] : enumerate(launch.faults))
      require(b.CreateICmpNE(b.CreateLoad(b.getInt32Ty(), fault), b.getInt32(index + 1)),
              printable(message));
  }

  Module &module;
  const Interface &interface;
  const artifact::EntryPointT &entry;
  const artifact::PlanT &plan;
  IRBuilder<> b;
  Type *integer, *pointer;
  Value *weights;
  uint64_t weightsOffset;
  FunctionType *taskType;
  Function *dispatch, *run;

  Value *call, *workspace = nullptr;
  /// Arrays on the stack.
  Value *symbols = nullptr, *arguments = nullptr, *buffers = nullptr, *sizes = nullptr;
  Value *fault = nullptr;
  /// For each temporary that moves, a variable with its offset in the workspace.
  DenseMap<uint32_t, Value *> movedPlaces;
  /// The shape values that this block has computed.
  DenseMap<uint32_t, Value *> values;
  StringMap<BasicBlock *> failures;
};

} // namespace

void emitPlan(Module &module, const Interface &interface, StringRef weights,
              uint64_t weightsOffset) {
  PlanEmitter(module, interface, weights, weightsOffset).emit();
}

} // namespace corbel::cpu
