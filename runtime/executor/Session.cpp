// Runs a model: holds the caller's tensors, binds their shapes, and hands commands to the driver.

#include "runtime/executor/Session.h"

#include "runtime/support/ElementType.h"
#include "runtime/support/Error.h"

#include <algorithm>

namespace corbel::runtime {

using artifact::BufferKind;
using artifact::LaunchT;

Session::Session(std::shared_ptr<const Model> sharedModel, unsigned threads, bool profile)
    : model(std::move(sharedModel)), signature(model->signature),
      queue(model->program->createQueue(threads)), inputs(signature.inputs.size()),
      outputBuffers(signature.outputs.size()), symbols(signature.entry.symbols.size()),
      bindings(signature, model->plan()), outputAddresses(signature.outputs.size()),
      commands(model->plan().steps.size()), seconds(profile ? commands.size() : 0) {
  for (const Port &port : signature.inputs)
    inputShapes.push_back(port.dims);
  callerMemory.reserve(inputs.size() + outputBuffers.size());
  for (const auto &step : model->plan().steps)
    forEachBuffer(*step, [&](uint32_t) { addresses.push_back(nullptr); });
}

void Session::setInput(size_t index, const corbel_tensor &tensor) {
  const Port &port = signature.inputs.get(index);
  inputs[index].reset();
  if (!tensor.dims && tensor.rank != 0)
    throw Error(CORBEL_ERROR_ARGUMENT, port.label(), ": its dimensions are null");
  std::span dims(tensor.dims, tensor.rank);
  port.checkType(tensor.type, dims);

  std::optional<uint64_t> bytes = tensorBytes(tensor.type, dims);
  if (bytes != tensor.bytes)
    throw Error(CORBEL_ERROR_TENSOR, port.label(), ": ", formatTensorType(tensor.type, dims),
                bytes ? concat(" takes ", *bytes, " bytes, not ", tensor.bytes) : " is too large");
  if (!tensor.data && tensor.bytes != 0)
    throw Error(CORBEL_ERROR_ARGUMENT, port.label(), ": its data is null");
  if (tensor.bytes != 0)
    port.checkAlignment(tensor.data);

  std::ranges::copy(dims, inputShapes[index].begin());
  inputs[index] = Bytes(static_cast<const std::byte *>(tensor.data), tensor.bytes);
}

void Session::setOutputBuffer(size_t index, void *data, size_t capacity) {
  signature.outputs.get(index).checkAlignment(data);
  outputBuffers[index] = {static_cast<std::byte *>(data), data ? capacity : 0};
}

void Session::prepare() {
  binding = nullptr;
  hasRun = false;
  std::string missing;
  for (size_t index = 0; index < inputs.size(); ++index)
    if (const Port &port = signature.inputs[index]; !inputs[index])
      missing += concat(missing.empty() ? "" : ", ", port.label(), " (", port.formatType(), ")");
  if (!missing.empty())
    throw Error(CORBEL_ERROR_TENSOR, "missing ", missing);

  signature.bindSymbols(inputShapes, symbols);
  const Binding &found = bindings.get(symbols);
  found.checkInputs(signature, inputShapes);
  binding = &found;
}

void Session::run() {
  prepare();
  checkOutputBuffers();
  placeOutputs();
  buildCommands();
  if (std::optional<Fault> fault = queue->execute(commands, seconds))
    reportFault(*fault);
  hasRun = true;
}

/// Kernels assume that what they write overlaps nothing else.
void Session::checkOutputBuffers() {
  callerMemory.clear();
  auto add = [&](Bytes bytes, const Port &port, bool isWritten) {
    auto begin = reinterpret_cast<uintptr_t>(bytes.data());
    if (!bytes.empty())
      callerMemory.push_back({begin, begin + bytes.size(), &port, isWritten});
  };
  for (size_t index = 0; index < outputBuffers.size(); ++index) {
    const Port &port = signature.outputs[index];
    const auto &[dims, bytes] = binding->outputs[index];
    if (!outputBuffers[index].data())
      continue;
    if (outputBuffers[index].size() < bytes)
      throw Error(CORBEL_ERROR_TENSOR, port.label(), ": ", formatTensorType(port.type(), dims),
                  " takes ", bytes, " bytes, but its buffer has ", outputBuffers[index].size());
    add(outputBuffers[index].first(bytes), port, true);
  }
  if (callerMemory.empty())
    return;
  for (size_t index = 0; index < inputs.size(); ++index)
    add(inputs[index].value_or(Bytes()), signature.inputs[index], false);

  std::ranges::sort(callerMemory, {}, &CallerMemory::begin);
  const CallerMemory *furthest = &callerMemory.front();
  for (const CallerMemory &next : std::span(callerMemory).subspan(1)) {
    if (next.begin < furthest->end && (next.isWritten || furthest->isWritten))
      throw Error(CORBEL_ERROR_TENSOR, furthest->port->label(), " and ", next.port->label(),
                  " overlap in memory; give the output a buffer of its own");
    if (next.end > furthest->end)
      furthest = &next;
  }
}

std::byte *Session::reserve(std::unique_ptr<Allocation> &allocation, uint64_t bytes) {
  if (!allocation || allocation->range().size() < bytes) {
    allocation.reset(); // First, so that the old and the new do not add up.
    // Even an empty tensor gets a real address.
    allocation = queue->allocate(std::max<uint64_t>(bytes, 1));
  }
  return allocation->range().data();
}

std::unique_ptr<Allocation> &Session::unreadOutputBlock() {
  for (std::unique_ptr<Allocation> &block : outputBlocks) {
    auto liesInBlock = [&](const std::optional<Bytes> &input) {
      auto distance = reinterpret_cast<uintptr_t>(input.value_or(Bytes()).data()) -
                      reinterpret_cast<uintptr_t>(block->range().data());
      return distance < block->range().size();
    };
    if (!block || std::ranges::none_of(inputs, liesInBlock))
      return block;
  }
  return outputBlocks.emplace_back();
}

void Session::placeOutputs() {
  std::byte *block = nullptr;
  for (size_t index = 0; index < outputBuffers.size(); ++index) {
    outputAddresses[index] = outputBuffers[index].data();
    if (outputAddresses[index])
      continue;
    if (!block)
      block = reserve(unreadOutputBlock(), binding->outputLayout.bytes);
    outputAddresses[index] = block + binding->outputLayout.offsets[index];
  }
}

void *Session::addressOf(uint32_t index, std::byte *arenaStart) const {
  // The kernel ABI has one pointer type for what is read and what is written.
  const artifact::BufferT &buffer = *model->plan().buffers[index];
  switch (buffer.kind) {
  case BufferKind::Input:
    return const_cast<std::byte *>(inputs[buffer.index].value_or(Bytes()).data());
  case BufferKind::Output:
    return outputAddresses[buffer.index];
  case BufferKind::Weight:
    return const_cast<void *>(model->program->weightAddress(buffer.extent));
  default:
    return arenaStart + binding->arena.offsets[index];
  }
}

void Session::buildCommands() {
  std::byte *arenaStart = reserve(arena, binding->arena.bytes);
  auto address = addresses.begin();
  std::span sizes = binding->sizes;
  for (size_t index = 0; index < commands.size(); ++index) {
    const artifact::StepT &step = *model->plan().steps[index];
    auto firstAddress = address;
    forEachBuffer(step, [&](uint32_t buffer) { *address++ = addressOf(buffer, arenaStart); });
    if (const LaunchT *launch = step.action.AsLaunch()) {
      commands[index] = {.kind = Command::Kind::Launch,
                         .kernel = launch->kernel,
                         .buffers = {firstAddress, address},
                         .sizes = sizes.first(launch->sizes.size()),
                         .count = binding->values[launch->grid]};
      sizes = sizes.subspan(launch->sizes.size());
    } else {
      commands[index] = {.kind = Command::Kind::Copy,
                         .buffers = {firstAddress, address},
                         .count = binding->values[step.action.AsCopy()->bytes]};
    }
  }
}

void Session::reportFault(const Fault &fault) const {
  const LaunchT &launch = *model->plan().steps[fault.command]->action.AsLaunch();
  if (fault.code > 0 && static_cast<size_t>(fault.code) <= launch.faults.size())
    throw Error(CORBEL_ERROR_FAULT, printable(launch.faults[fault.code - 1]));
  throw Error(CORBEL_ERROR_FAULT, "kernel ", quote(model->variant->kernels[launch.kernel]->symbol),
              " reported the unknown fault ", fault.code);
}

corbel_tensor Session::output(size_t index) const {
  const Port &port = signature.outputs.get(index);
  if (!binding)
    throw Error(CORBEL_ERROR_ARGUMENT, port.label(), " has no value yet; run the session first");
  const auto &[dims, bytes] = binding->outputs[index];
  return {.struct_size = sizeof(corbel_tensor),
          .type = port.type(),
          .rank = dims.size(),
          .dims = dims.data(),
          .data = hasRun ? outputAddresses[index] : nullptr,
          .bytes = bytes};
}

corbel_profile_entry Session::profile(size_t index) const {
  if (index >= profileCount())
    throw Error(CORBEL_ERROR_ARGUMENT, "there is no profile entry ", index, ": the latest run has ",
                profileCount());
  corbel_profile_entry entry = {.struct_size = sizeof(entry),
                                .kernel = "",
                                .kind = "copy",
                                .node_count = model->nodeNames[index].size(),
                                .nodes = model->nodeNames[index].data(),
                                .seconds = seconds[index]};
  if (const LaunchT *launch = model->plan().steps[index]->action.AsLaunch()) {
    const artifact::KernelT &kernel = *model->variant->kernels[launch->kernel];
    entry.kernel = kernel.symbol.c_str();
    entry.kind = kernel.kind.c_str();
    entry.work_items = commands[index].count;
    entry.flops = binding->values[launch->flops];
    entry.bytes = binding->values[launch->bytes];
  } else {
    entry.bytes = 2 * commands[index].count; // Read, then written.
  }
  return entry;
}

} // namespace corbel::runtime
