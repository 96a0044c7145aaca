// Follows a plan: hands its segments to the driver, and takes the steps between them on the host.

#include "runtime/executor/Interpreter.h"

#include "runtime/artifact/Steps.h"
#include "runtime/drivers/Group.h"
#include "runtime/support/Alignment.h"
#include "runtime/support/ElementType.h"
#include "runtime/support/Stopwatch.h"

#include <cstring>
#include <utility>

namespace corbel::runtime {

using artifact::BufferKind;
using artifact::LaunchT;

/// A launch within both takes about a microsecond, which is what it costs to share it out.
static constexpr int64_t smallLaunchBytes = 8 << 10;
static constexpr int64_t smallLaunchFlops = 16 << 10;

static Error damaged(const char *cause) {
  return Error(CORBEL_ERROR_ARTIFACT, "the artifact is damaged: ", cause);
}

Interpreter::Interpreter(const Model &model, State state, SessionOptions options)
    : timing(options.timing ? std::optional(corbel_timing()) : std::nullopt), model(model),
      plan(model.plan()), shapes(state.shapes), inputs(state.inputs), outputs(state.outputs),
      seconds(options.profile ? plan.steps.size() : 0), tallies(seconds.size()),
      queue(model.program->createQueue({options.threads, seconds, timing ? &*timing : nullptr})),
      arena(model, *queue), variables(model, *queue), slots(plan.buffers.size()),
      deviceInputs(model.signature.entry.inputs.size()),
      deviceOutputs(model.signature.entry.outputs.size()) {
  for (size_t buffer = 0; buffer < slots.size(); ++buffer)
    slots[buffer] = {model.weights[buffer], bytesOnDevice(*plan.buffers[buffer], *model.variant)};
  size_t addressCount = 0, sizeCount = 0;
  for (const auto &step : plan.steps) {
    forEachBuffer(*step, [&](uint32_t) { ++addressCount; });
    if (const LaunchT *launch = step->action.AsLaunch())
      sizeCount += launch->sizes.size();
    const artifact::HostT *host = step->action.AsHost();
    calls.push_back(host ? std::make_unique<host::Call>(*host, state.strings) : nullptr);
  }
  addresses.reserve(addressCount);
  extents.reserve(addressCount);
  sizes.reserve(sizeCount);
}

Interpreter::~Interpreter() {
  try {
    queue->wait();                   // Runs that were only enqueued still use the arena.
  } catch (const std::exception &) { // NOLINT(bugprone-empty-catch): nobody is left to tell.
  }
}

//===--- A run ----------------------------------------------------------------------------===//

void Interpreter::releaseMemory() {
  wait();
  arena.release();
  variables.release();
  for (auto *tensors : {&deviceInputs, &deviceOutputs})
    for (DeviceTensor &tensor : *tensors)
      tensor = {};
}

void Interpreter::setWorkspace(SharedMemory memory) {
  if (memory && &memory->device != model.device)
    throw Error(CORBEL_ERROR_ARGUMENT, "the workspace is on ", memory->device.info().name,
                ", and the model is on ", model.deviceInfo.name);
  if (memory && memory->size < model.workspace().bytes)
    throw Error(CORBEL_ERROR_ARGUMENT, "the workspace has ", memory->size,
                " bytes, and the model needs ", model.workspace().bytes);
  if (memory && reinterpret_cast<uintptr_t>(memory->pointer()) % bufferAlignment != 0)
    throw Error(CORBEL_ERROR_ARGUMENT, "the workspace is not aligned to ", bufferAlignment,
                " bytes");
  releaseMemory();
  workspace = std::move(memory);
}

void Interpreter::run(bool waits) {
  try {
    begin();
    for (size_t block = 0; block < model.blocks.size();)
      block = follow(block);
    end(waits);
  } catch (...) {
    // What was submitted still uses the caller's memory, and a fault in it is the earlier cause.
    std::optional<Fault> fault = queue->wait();
    variables.killAll();
    check(fault);
    throw;
  }
}

void Interpreter::begin() {
  hasUpdatedState = false;
  if (timing)
    *timing = {};
  std::ranges::fill(seconds, 0);
  std::ranges::fill(tallies, Tally());
  if (workspace)
    places = model.workspace().places;
  for (size_t index = 0; index < deviceInputs.size(); ++index)
    locate(deviceInputs[index], inputs.storage(index), inputs.bytes(index));
  for (size_t index = 0; index < deviceOutputs.size(); ++index) {
    deviceOutputs[index].host = {};
    if (!outputs.isLate(index))
      locate(deviceOutputs[index], outputs.storage(index), outputs.bytes(index));
  }
  for (uint32_t index : model.portBuffers) {
    const artifact::BufferT &buffer = *plan.buffers[index];
    slots[index] =
        (buffer.kind == BufferKind::Input ? deviceInputs : deviceOutputs)[buffer.index].slot;
  }
  transfer(deviceInputs, &Work::uploads);
}

/// Runs a block, and returns the next.
size_t Interpreter::follow(size_t index) {
  const Block &block = model.blocks[index];
  for (uint32_t buffer : block.deaths)
    variables.kill(buffer);
  if (!tallies.empty())
    for (uint32_t step = block.begin; step < block.end; ++step)
      ++tallies[step].calls;

  const artifact::ActionUnion &action = plan.steps[block.begin]->action;
  if (block.isSegment)
    runSegment(index);
  else if (const artifact::JumpT *jump = action.AsJump())
    return shapes[jump->condition] >= 0 ? block.target : index + 1;
  else if (action.AsMove())
    move(*action.AsMove(), block.begin);
  else if (action.AsCollective())
    collect(*action.AsCollective(), block.begin);
  else if (action.AsRead())
    read(*action.AsRead(), block.begin);
  else
    call(*action.AsHost(), block.begin);
  return index + 1;
}

void Interpreter::end(bool waits) {
  transfer(deviceOutputs, &Work::downloads);
  check(waits ? queue->wait() : queue->flush());
  variables.killAll();
}

void Interpreter::check(std::optional<Fault> fault) const {
  if (!fault)
    return;
  const LaunchT &launch = *plan.steps[fault->step]->action.AsLaunch();
  if (fault->code > 0 && static_cast<size_t>(fault->code) <= launch.faults.size())
    throw Error(CORBEL_ERROR_FAULT, printable(launch.faults[fault->code - 1]));
  throw Error(CORBEL_ERROR_FAULT, "kernel ", quote(model.variant->kernels[launch.kernel]->symbol),
              " reported the unknown fault ", fault->code);
}

//===--- Buffers --------------------------------------------------------------------------===//

void Interpreter::locate(DeviceTensor &tensor, const Storage &storage, uint64_t bytes) {
  tensor.host = {};
  tensor.slot = {{}, bytes};
  if (storage.memory) {
    tensor.staging.reset();
    tensor.slot.address = storage.memory->address();
  } else if (model.limits.sharesHostMemory) {
    tensor.slot.address = {storage.host.data()};
  } else if (bytes != 0) {
    reserve(model, *queue, tensor.staging, bytes);
    tensor.slot.address = tensor.staging->at(0);
    tensor.host = storage.host.first(bytes);
  }
}

void Interpreter::transfer(std::span<const DeviceTensor> tensors,
                           std::span<const Transfer> Work::*direction) {
  transfers.clear();
  for (const DeviceTensor &tensor : tensors)
    if (!tensor.host.empty())
      transfers.push_back({tensor.host, tensor.slot.address});
  Work work;
  work.*direction = transfers;
  queue->submit(work);
}

void Interpreter::placeLateBuffer(uint32_t index, uint32_t step) {
  const artifact::BufferT &buffer = *plan.buffers[index];
  if (buffer.kind == BufferKind::Temporary && workspace) {
    placeInWorkspace(index);
  } else if (buffer.kind == BufferKind::Temporary) {
    slots[index] = variables.resize(index, shapes.count(buffer.bytes), step);
  } else if (buffer.kind == BufferKind::Output && outputs.isLate(buffer.index)) {
    DeviceTensor &tensor = deviceOutputs[buffer.index];
    if (outputs.placeLate(buffer.index))
      locate(tensor, outputs.storage(buffer.index), outputs.bytes(buffer.index));
    slots[index] = tensor.slot;
  }
}

void Interpreter::placeInWorkspace(uint32_t buffer) {
  Slot &slot = slots[buffer] = {workspace->address(), shapes.count(plan.buffers[buffer]->bytes)};
  slot.address.offset += places[buffer].offset;
  if (slot.bytes > places[buffer].room)
    throw Error(CORBEL_ERROR_INTERNAL, "a temporary is larger than its bound");
}

const Slot &Interpreter::slotHolding(uint32_t buffer, uint64_t bytes) const {
  if (bytes > slots[buffer].bytes)
    throw damaged("a step overruns its buffer");
  return slots[buffer];
}

//===--- Segments -------------------------------------------------------------------------===//

void Interpreter::runSegment(size_t index) {
  const Block &block = model.blocks[index];
  for (const artifact::RequirementT *requirement : block.requirements)
    shapes.check(*requirement);
  for (uint32_t buffer : block.lateBuffers)
    placeLateBuffer(buffer, block.begin);
  if (workspace)
    for (const Block::Local &local : block.locals)
      placeInWorkspace(local.buffer);
  else
    arena.place(index, shapes, slots);

  addresses.clear();
  extents.clear();
  sizes.clear();
  commands.clear();
  for (uint32_t step = block.begin; step < block.end; ++step) {
    const artifact::ActionUnion &action = plan.steps[step]->action;
    if (action.AsRequirement())
      continue;
    const LaunchT *launch = action.AsLaunch();
    Command command = launch ? commandFor(*launch) : commandFor(*action.AsCopy());
    command.step = step;
    if (command.count != 0)
      commands.push_back(command);
    if (!tallies.empty()) {
      tallies[step].workItems += launch ? command.count : 0;
      tallies[step].flops += launch ? shapes[launch->flops] : 0;
      // A copy reads each byte, then writes it.
      tallies[step].bytes += launch ? shapes[launch->bytes] : 2 * command.count;
    }
  }
  hasUpdatedState |= block.updatesState;
  check(queue->submit({.commands = commands}));
}

Command Interpreter::commandFor(const LaunchT &launch) {
  for (uint32_t buffer : launch.buffers) {
    addresses.push_back(slots[buffer].address);
    extents.push_back(slots[buffer].bytes);
  }
  for (uint32_t size : launch.sizes)
    sizes.push_back(shapes[size]);
  auto grid = static_cast<int64_t>(shapes.count(launch.grid));
  Command command = {.kind = Command::Kind::Launch,
                     .isSmall = grid <= 1 || (shapes[launch.bytes] <= smallLaunchBytes &&
                                              shapes[launch.flops] <= smallLaunchFlops),
                     .kernel = launch.kernel,
                     .buffers = std::span(addresses).last(launch.buffers.size()),
                     .sizes = std::span(sizes).last(launch.sizes.size()),
                     .count = grid,
                     .bufferBytes = std::span(extents).last(launch.buffers.size())};
  if (model.limits.maxIndex != INT64_MAX)
    checkIndexRange(launch, command);
  return command;
}

Command Interpreter::commandFor(const artifact::CopyT &copy) {
  uint64_t bytes = shapes.count(copy.bytes);
  uint64_t offset = copy.offset < 0 ? 0 : shapes.count(copy.offset);
  addresses.push_back(slotHolding(copy.source, bytes).address);
  addresses.push_back(slotHolding(copy.destination, offset + bytes).address);
  addresses.back().offset += offset;
  extents.insert(extents.end(), 2, bytes);
  return {.kind = Command::Kind::Copy,
          .buffers = std::span(addresses).last(2),
          .count = static_cast<int64_t>(bytes),
          .bufferBytes = std::span(extents).last(2)};
}

/// Throws unless the device's kernels can index all that the launch gives them.
void Interpreter::checkIndexRange(const LaunchT &launch, const Command &command) const {
  auto check = [&](const char *what, auto value, const char *unit, int64_t limit) {
    if (std::cmp_greater(value, limit) || std::cmp_less(value, -limit - 1))
      throw Error(CORBEL_ERROR_TENSOR, "the tensors are too large for ", model.deviceInfo.name,
                  ": kernel ", quote(model.variant->kernels[launch.kernel]->symbol),
                  " would get a ", what, " of ", value, unit, ", and the limit is ", limit,
                  shapes.formatSymbols(launch.sizes), "; use smaller inputs, or run on the CPU");
  };
  for (uint32_t buffer : launch.buffers)
    check("buffer", slots[buffer].bytes, " bytes", model.limits.maxIndex);
  for (int64_t size : command.sizes)
    check("size", size, "", model.limits.maxIndex);
  check("grid", command.count, " work items", model.limits.maxIndex);
  check("grid", command.count * model.variant->kernels[launch.kernel]->workgroupSize, " threads",
        model.limits.maxThreads);
}

//===--- Steps on the host ----------------------------------------------------------------===//

/// The start of a buffer, where the host can read it once the queue has been waited for.
std::span<const std::byte> Interpreter::fetch(uint32_t buffer, uint64_t bytes,
                                              std::vector<std::byte> &copy) {
  Address address = slotHolding(buffer, bytes).address;
  if (model.limits.sharesHostMemory)
    return {address.onHost(), bytes};
  copy.resize(bytes);
  if (Transfer download = {copy, address}; bytes != 0)
    queue->submit({.downloads = {&download, 1}});
  return copy;
}

void Interpreter::read(const artifact::ReadT &read, uint32_t step) {
  placeLateBuffer(read.buffer, step);
  const std::byte *next = fetch(read.buffer, read.symbols.size() * sizeof(int64_t), fetched).data();
  check(queue->wait());
  for (uint32_t symbol : read.symbols) {
    int64_t value = 0;
    std::memcpy(&value, std::exchange(next, next + sizeof(value)), sizeof(value));
    if (value < read.least || value > read.greatest)
      throw Error(CORBEL_ERROR_FAULT, printable(read.message),
                  read.least == read.greatest ? "" : concat(" (it is ", value, ")"));
    shapes.bind(symbol, value);
  }
}

void Interpreter::collect(const artifact::CollectiveT &collective, uint32_t step) {
  uint64_t bytes = shapes.count(collective.bytes);
  bool gathers = collective.kind == artifact::CollectiveKind::Gather;
  placeLateBuffer(collective.source, step);
  placeLateBuffer(collective.destination, step);
  Address source = slotHolding(collective.source, bytes).address;
  Address destination =
      slotHolding(collective.destination, gathers ? bytes * model.variant->devices : bytes).address;
  if (bytes != 0)
    check(static_cast<GroupQueue &>(*queue).collect(
        {collective.kind, collective.type, bytes, {&source, 1}, {&destination, 1}, step}));
}

void Interpreter::move(const artifact::MoveT &move, uint32_t step) {
  numbers.clear();
  for (uint32_t value : move.values)
    numbers.push_back(shapes[value]);
  for (size_t index = 0; index < numbers.size(); ++index)
    shapes.bind(move.symbols[index], numbers[index]);
  if (workspace)
    for (auto [a, b] : model.workspace().exchanges[step])
      std::swap(places[a], places[b]);
  else
    variables.move(move);
}

void Interpreter::call(const artifact::HostT &host, uint32_t step) {
  host::Call &call = *calls[step];
  for (size_t index = 0; index < host.inputs.size(); ++index) {
    const artifact::OperandT &operand = *host.inputs[index];
    host::Tensor &input = call.inputs[index];
    std::optional<uint64_t> bytes = shapes.measure(operand.type, operand.dims, input.dims);
    placeLateBuffer(operand.buffer, step);
    input.bytes = fetch(operand.buffer, bytes.value_or(UINT64_MAX), input.storage);
  }
  check(queue->wait());

  double callSeconds = 0;
  timed(&callSeconds, [&] { call.run(); });
  if (!seconds.empty())
    seconds[step] += callSeconds;
  if (timing)
    timing->host_seconds += callSeconds;

  for (size_t index = 0; index < host.outputs.size(); ++index) {
    const std::vector<uint32_t> &dims = host.outputs[index]->dims;
    for (size_t axis = 0; axis < std::min(dims.size(), call.outputs[index].dims.size()); ++axis)
      if (std::optional<uint32_t> symbol = asSymbol(model.signature.entry, dims[axis]);
          symbol && std::ranges::count(host.symbols, *symbol) != 0)
        shapes.bind(*symbol, call.outputs[index].dims[axis]);
  }
  transfers.clear();
  for (size_t index = 0; index < host.outputs.size(); ++index) {
    const artifact::OperandT &operand = *host.outputs[index];
    host::Tensor &output = call.outputs[index];
    shapes.measure(operand.type, operand.dims, numbers);
    if (numbers != output.dims)
      throw damaged("a host function's result does not have the shape that the plan gives it");
    placeLateBuffer(operand.buffer, step);
    Address address = slotHolding(operand.buffer, output.storage.size()).address;
    if (!output.storage.empty())
      transfers.push_back({output.storage, address});
  }
  queue->submit({.uploads = transfers});
}

corbel_profile_entry Interpreter::profile(size_t index) const {
  const artifact::StepT &step = *plan.steps[index];
  const char *name = "";
  if (const LaunchT *launch = step.action.AsLaunch())
    name = model.variant->kernels[launch->kernel]->symbol.c_str();
  else if (const artifact::HostT *host = step.action.AsHost())
    name = host->function.c_str();
  return {.struct_size = sizeof(corbel_profile_entry),
          .kernel = name,
          .kind = kindOf(step, *model.variant),
          .node_count = model.nodeNames[index].size(),
          .nodes = model.nodeNames[index].data(),
          .work_items = tallies[index].workItems,
          .flops = tallies[index].flops,
          .bytes = tallies[index].bytes,
          .seconds = seconds[index],
          .calls = tallies[index].calls};
}

} // namespace corbel::runtime
