// Writes an entry point's buffers and steps as a table, with ifs and loops as jumps.

#include "compiler/package/PlanWriter.h"

#include "compiler/fusion/Calls.h"
#include "dialects/tile/Tile.h"

using namespace mlir;

namespace corbel {

template <typename Range> static std::vector<std::string> toStrings(const Range &texts) {
  std::vector<std::string> strings;
  for (StringRef text : texts)
    strings.push_back(text.str());
  return strings;
}

bool isCheckedFirst(plan::RequireOp require) {
  auto entry = dyn_cast<plan::EntryOp>(require->getParentOp());
  return entry && entry.inputsDecide(require.getValue());
}

PlanWriter::PlanWriter(plan::EntryOp entry, ShapeProgram &shapes, artifact::PlanT &plan)
    : entry(entry), shapes(shapes), plan(plan) {
  for (auto [number, kernel] :
       llvm::enumerate(entry->getParentOfType<ModuleOp>().getOps<func::FuncOp>()))
    kernels[kernel.getName()] = {number, kernel};
}

SmallVector<std::pair<plan::WeightOp, artifact::BufferT *>> PlanWriter::write() {
  addSteps(entry.getSteps());
  return weights;
}

std::vector<uint32_t> PlanWriter::numbersOf(ValueRange buffers) const {
  auto all = llvm::map_range(buffers, [&](Value buffer) { return numbers.at(buffer); });
  return {all.begin(), all.end()};
}

std::vector<uint32_t> PlanWriter::symbolsOf(IndexRef symbols) {
  auto all = llvm::map_range(symbols, [&](Expr symbol) { return shapes.numberOf(symbol); });
  return {all.begin(), all.end()};
}

void PlanWriter::addBuffer(Operation *op) {
  using artifact::BufferKind;
  numbers[op->getResult(0)] = plan.buffers.size();
  artifact::BufferT &buffer = appendTo(plan.buffers);
  if (isa<plan::InputOp, plan::OutputOp>(op)) {
    buffer.kind = isa<plan::InputOp>(op) ? BufferKind::Input : BufferKind::Output;
    buffer.index = isa<plan::InputOp>(op) ? inputCount++ : outputCount++;
  } else if (auto weight = dyn_cast<plan::WeightOp>(op)) {
    buffer.kind = BufferKind::Weight;
    weights.emplace_back(weight, &buffer);
  } else {
    buffer.kind = BufferKind::Temporary;
    buffer.bytes = shapes.add(plan::tensorIn(op->getResult(0)).getNumBytes());
  }
}

void PlanWriter::addLaunch(plan::LaunchOp op) {
  auto [number, kernel] = kernels.at(op.getKernel());
  if (auto reach = kernel->getAttrOfType<graph::ExprListAttr>(reachAttribute))
    for (Expr count : reach.getValue())
      add(artifact::RequirementT{
          .value = shapes.add(INT32_MAX - count),
          .message = "the tensors are too large for a GPU: " + nodeLabel(op.getLoc()) +
                     " counts to " + count.str() +
                     ", and the limit is 2147483647; use smaller inputs, or run on the CPU"});
  artifact::LaunchT launch;
  launch.kernel = number;
  launch.buffers = numbersOf(op.getBuffers());
  launch.sizes = shapes.add(tile::symbolsOf(kernel));
  launch.grid = shapes.add(product(tile::gridOf(kernel).getExtents()));
  launch.flops =
      shapes.add(kernel->getAttrOfType<graph::ExprAttr>(tile::flopsAttribute).getValue());
  launch.bytes = shapes.add(kernel->getAttrOfType<graph::ExprAttr>(trafficAttribute).getValue());
  launch.nodes = toStrings(nodeNames(op.getLoc()));
  if (auto faults = op->getAttrOfType<ArrayAttr>(faultsAttribute))
    launch.faults = toStrings(faults.getAsValueRange<StringAttr>());
  add(std::move(launch));
}

void PlanWriter::addHost(plan::HostOp op) {
  auto describe = [&](artifact::OperandT &operand, Value buffer) {
    operand.buffer = numbers.at(buffer);
    operand.type = artifact::ElementType(numberOfType(plan::tensorIn(buffer).getElementType()));
    operand.dims = shapes.add(plan::tensorIn(buffer).getShape());
  };
  artifact::HostT host;
  host.function = op.getFunction().str();
  for (Value buffer : op.getInputs())
    describe(appendTo(host.inputs), buffer);
  for (Value buffer : op.getOutputs())
    describe(appendTo(host.outputs), buffer);
  host.symbols = symbolsOf(op.getSymbols());
  host.integers = op.getIntegers().vec();
  host.texts = toStrings(op.getTexts().getAsValueRange<StringAttr>());
  host.nodes = toStrings(nodeNames(op.getLoc()));
  add(std::move(host));
}

std::function<void()> PlanWriter::addForwardJump(Expr condition) {
  add(artifact::JumpT{.condition = shapes.add(condition)});
  return [this, jump = plan.steps.back()->action.AsJump()] { jump->target = plan.steps.size(); };
}

void PlanWriter::addStep(Operation *step) {
  auto copy = [&](auto op) {
    return artifact::CopyT{.source = numbers.at(op.getSource()),
                           .destination = numbers.at(op.getDestination()),
                           .bytes = shapes.add(plan::tensorIn(op.getSource()).getNumBytes())};
  };
  TypeSwitch<Operation *>(step)
      .Case<plan::InputOp, plan::OutputOp, plan::WeightOp, plan::TemporaryOp>(
          [&](auto op) { addBuffer(op); })
      .Case([&](plan::LaunchOp op) { addLaunch(op); })
      .Case([&](plan::HostOp op) { addHost(op); })
      .Case([&](plan::CopyOp op) { add(copy(op)); })
      .Case([&](plan::CollectiveOp op) {
        using enum artifact::CollectiveKind;
        graph::TensorType type = plan::tensorIn(op.getSource());
        add(artifact::CollectiveT{.kind = op.getSums() ? Sum : Gather,
                                  .type =
                                      artifact::ElementType(numberOfType(type.getElementType())),
                                  .source = numbers.at(op.getSource()),
                                  .destination = numbers.at(op.getDestination()),
                                  .bytes = shapes.add(type.getNumBytes()),
                                  .nodes = toStrings(nodeNames(op.getLoc()))});
      })
      .Case([&](plan::InsertOp op) {
        artifact::CopyT insert = copy(op);
        insert.offset = shapes.add(op.getOffset());
        add(insert);
      })
      .Case([&](plan::RequireOp op) {
        if (!isCheckedFirst(op))
          add(artifact::RequirementT{.value = shapes.add(op.getValue()),
                                     .message = op.getMessage().str()});
      })
      .Case([&](plan::ReadOp op) {
        Interval range = op.getSymbols().front().range();
        add(artifact::ReadT{.buffer = numbers.at(op.getSource()),
                            .symbols = symbolsOf(op.getSymbols()),
                            .least = range.low,
                            .greatest = range.high,
                            .message = op.getMessage().str()});
      })
      .Case([&](plan::MoveOp op) {
        add(artifact::MoveT{.symbols = symbolsOf(op.getSymbols()),
                            .values = shapes.add(op.getValues()),
                            .sources = numbersOf(op.getSources()),
                            .destinations = numbersOf(op.getDestinations())});
      })
      .Case([&](plan::IfOp op) {
        auto startElse = addForwardJump(-op.getCondition() - 1);
        addSteps(op.getThenSteps());
        auto endElse = addForwardJump(0);
        startElse();
        addSteps(op.getElseSteps());
        endElse();
      })
      .Case([&](plan::LoopOp op) {
        auto head = uint32_t(plan.steps.size());
        auto end = addForwardJump(-op.getCondition() - 1);
        addSteps(op.getSteps());
        add(artifact::JumpT{.condition = shapes.add(Expr(0)), .target = head});
        end();
      });
}

void PlanWriter::addSteps(Region &steps) {
  for (Operation &op : steps.front())
    addStep(&op);
}

} // namespace corbel
