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
      queue(model->program->createQueue(threads, profile)), inputs(signature.inputs.size()),
      outputBuffers(signature.outputs.size()), symbols(signature.entry.symbols.size()),
      bindings(*model), hostOutputs(outputBuffers.size()), deviceInputs(inputs.size()),
      deviceOutputs(outputBuffers.size()), commands(model->plan().steps.size()),
      seconds(profile ? commands.size() : 0) {
  for (const Port &port : signature.inputs)
    inputShapes.push_back(port.dims);
  callerMemory.reserve(inputs.size() + outputBuffers.size());
  for (const auto &step : model->plan().steps)
    forEachBuffer(*step, [&](uint32_t) { addresses.emplace_back(); });
}

void Session::checkDevice(const Port &port, const SharedMemory &memory) const {
  if (memory && &memory->device != model->device)
    throw Error(CORBEL_ERROR_ARGUMENT, port.label(), ": its memory is on ",
                memory->device.info().name, ", and the model is on ", model->deviceInfo.name);
}

void Session::setInput(size_t index, const corbel_tensor &tensor, SharedMemory memory) {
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
  std::span<std::byte> host;
  if (memory) {
    checkDevice(port, memory);
    if (memory->size < tensor.bytes)
      throw Error(CORBEL_ERROR_TENSOR, port.label(), ": ", formatTensorType(tensor.type, dims),
                  " takes ", tensor.bytes, " bytes, but its memory has ", memory->size);
  } else {
    if (!tensor.data && tensor.bytes != 0)
      throw Error(CORBEL_ERROR_ARGUMENT, port.label(), ": its data is null");
    if (tensor.bytes != 0)
      port.checkAlignment(tensor.data);
    // The kernel ABI has one pointer type for what is read and what is written.
    host = {static_cast<std::byte *>(const_cast<void *>(tensor.data)), tensor.bytes};
  }
  std::ranges::copy(dims, inputShapes[index].begin());
  inputs[index] = {host, std::move(memory)};
}

void Session::setOutputBuffer(size_t index, void *data, size_t capacity) {
  signature.outputs.get(index).checkAlignment(data);
  outputBuffers[index] = {.host = {static_cast<std::byte *>(data), data ? capacity : 0}};
}

void Session::setOutputMemory(size_t index, SharedMemory memory) {
  checkDevice(signature.outputs.get(index), memory);
  outputBuffers[index] = {.memory = std::move(memory)};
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
  try {
    placeOnDevice();
  } catch (const Error &) {
    // What is kept from other shapes may be all that keeps these from fitting.
    releaseDeviceMemory();
    placeOnDevice();
  }
  buildCommands();
  if (std::optional<Fault> fault = queue->execute({uploads, commands, downloads}, seconds))
    reportFault(*fault);
  hasRun = true;
}

/// Kernels assume that what they write overlaps nothing else.
void Session::checkOutputBuffers() {
  callerMemory.clear();
  auto add = [&](const Storage &storage, uint64_t bytes, const Port &port, bool isWritten) {
    // Tensors in device memory overlap when they name the same object, so it stands in for them.
    std::span<const std::byte> range = storage.memory
                                           ? std::as_bytes(std::span(storage.memory.get(), 1))
                                           : storage.host.first(bytes);
    auto begin = reinterpret_cast<uintptr_t>(range.data());
    if (bytes != 0)
      callerMemory.push_back({begin, begin + range.size(), &port, isWritten});
  };
  for (size_t index = 0; index < outputBuffers.size(); ++index) {
    const Port &port = signature.outputs[index];
    const auto &[dims, bytes] = binding->outputs[index];
    if (!outputBuffers[index].isSet())
      continue;
    if (outputBuffers[index].size() < bytes)
      throw Error(CORBEL_ERROR_TENSOR, port.label(), ": ", formatTensorType(port.type(), dims),
                  " takes ", bytes, " bytes, but its buffer has ", outputBuffers[index].size());
    add(outputBuffers[index], bytes, port, true);
  }
  if (callerMemory.empty())
    return;
  for (size_t index = 0; index < inputs.size(); ++index)
    add(*inputs[index], inputs[index]->size(), signature.inputs[index], false);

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

platform::Mapping &Session::unreadOutputBlock() {
  for (platform::Mapping &block : outputBlocks) {
    auto liesInBlock = [&](const std::optional<Storage> &input) {
      auto distance = reinterpret_cast<uintptr_t>(input->host.data()) -
                      reinterpret_cast<uintptr_t>(block.bytes().data());
      return distance < block.bytes().size();
    };
    if (std::ranges::none_of(inputs, liesInBlock))
      return block;
  }
  return outputBlocks.emplace_back();
}

void Session::placeOutputs() {
  std::span<std::byte> block;
  if (!std::ranges::all_of(outputBuffers, &Storage::isSet)) {
    // Even an empty tensor gets a real address.
    uint64_t bytes = std::max<uint64_t>(binding->outputLayout.blockBytes.front(), 1);
    platform::Mapping &mapping = unreadOutputBlock();
    if (mapping.bytes().size() < bytes) {
      mapping = {}; // First, so that the old and the new do not add up.
      mapping = platform::Mapping::allocate(bytes);
    }
    block = mapping.bytes();
  }
  for (size_t index = 0; index < outputBuffers.size(); ++index) {
    const Storage &given = outputBuffers[index];
    uint64_t bytes = given.memory ? 0 : binding->outputs[index].bytes;
    hostOutputs[index] = given.isSet()
                             ? given.host.first(bytes)
                             : block.subspan(binding->outputLayout.places[index].offset, bytes);
  }
}

Address Session::reserve(std::unique_ptr<Allocation> &allocation, uint64_t bytes) {
  if (!allocation || allocation->size() < bytes || model->limits.isolatesBuffers()) {
    allocation.reset();
    allocation = model->device->allocate(std::max<uint64_t>(bytes, 1));
  }
  return allocation->at(0);
}

void Session::locate(DeviceTensor &tensor, const Storage &storage,
                     std::vector<Transfer> &transfers) {
  if (storage.memory) {
    tensor = {storage.memory->address()};
  } else if (model->limits.sharesHostMemory) {
    tensor.address = {storage.host.data()};
  } else if (storage.host.empty()) {
    tensor.address = {};
  } else {
    tensor.address = reserve(tensor.staging, storage.host.size());
    transfers.push_back({storage.host, tensor.address});
  }
}

void Session::placeOnDevice() {
  const std::vector<uint64_t> &blockBytes = binding->arena.blockBytes;
  arena.resize(std::max(arena.size(), blockBytes.size()));
  for (size_t block = 0; block < blockBytes.size(); ++block)
    reserve(arena[block], blockBytes[block]);
  uploads.clear();
  downloads.clear();
  for (size_t index = 0; index < inputs.size(); ++index)
    locate(deviceInputs[index], *inputs[index], uploads);
  for (size_t index = 0; index < hostOutputs.size(); ++index)
    locate(deviceOutputs[index], {hostOutputs[index], outputBuffers[index].memory}, downloads);
}

void Session::releaseDeviceMemory() {
  arena.clear();
  for (auto *tensors : {&deviceInputs, &deviceOutputs})
    for (DeviceTensor &tensor : *tensors)
      tensor = {};
}

Address Session::addressOf(uint32_t index) const {
  const artifact::BufferT &buffer = *model->plan().buffers[index];
  switch (buffer.kind) {
  case BufferKind::Input:
    return deviceInputs[buffer.index].address;
  case BufferKind::Output:
    return deviceOutputs[buffer.index].address;
  case BufferKind::Weight:
    return model->weights[index];
  default:
    auto [block, offset] = binding->arena.places[index];
    return arena[block]->at(offset);
  }
}

void Session::buildCommands() {
  auto address = addresses.begin();
  std::span sizes = binding->sizes;
  for (size_t index = 0; index < commands.size(); ++index) {
    const artifact::StepT &step = *model->plan().steps[index];
    auto firstAddress = address;
    forEachBuffer(step, [&](uint32_t buffer) { *address++ = addressOf(buffer); });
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
          .data = hasRun ? hostOutputs[index].data() : nullptr,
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
