// A session's outputs: the dense tensors that kernels write, as the caller's values.

#include "runtime/executor/Outputs.h"

#include "runtime/artifact/Steps.h"
#include "runtime/support/Alignment.h"
#include "runtime/support/ElementType.h"

#include <utility>

namespace corbel::runtime {

using artifact::SequenceEntry;

Outputs::Outputs(const Model &model, Shapes &shapes, const Inputs &inputs)
    : model(model), ports(model.signature.outputs), shapes(shapes), inputs(inputs),
      tensors(model.signature.entry.outputs.size()) {
  std::vector<bool> isLateValue = findLateValues(model.signature.entry);
  for (const Port &port : ports)
    for (size_t index = port.presence.value_or(port.position);
         index <= port.layout.value_or(port.position); ++index) {
      tensors[index].port = &port;
      for (uint32_t dim : model.signature.entry.outputs[index]->dims)
        tensors[index].isLate |= isLateValue[dim];
    }
}

void Outputs::setBuffer(size_t index, void *data, size_t capacity) {
  const Port &port = ports.get(index);
  if (data && (port.isSequence() || port.type() == CORBEL_STRING))
    throw Error(CORBEL_ERROR_TENSOR, port.label(), " is ", port.formatType(),
                ", and only a tensor of numbers can be written to a buffer");
  port.checkAlignment(data);
  tensors[port.position].given = {.host = {static_cast<std::byte *>(data), data ? capacity : 0}};
}

void Outputs::setMemory(size_t index, SharedMemory given) {
  const Port &port = ports.get(index);
  checkMemory(model, port, given);
  tensors[port.position].given = {.memory = std::move(given)};
}

//===--- A run ----------------------------------------------------------------------------===//

void Outputs::measure(size_t index) {
  const artifact::TensorT &declared = *model.signature.entry.outputs[index];
  Dense &tensor = tensors[index];
  std::optional<uint64_t> bytes = shapes.measure(declared.type, declared.dims, tensor.dims);
  if (!bytes)
    throw shapes.failure(declared.dims, concat(tensor.port->label(), " would be ",
                                               formatTensorType(tensor.port->type(), tensor.dims)));
  tensor.bytes = *bytes;
}

void Outputs::measure() {
  shapes.unbindLateSymbols();
  for (size_t index = 0; index < tensors.size(); ++index) {
    Dense &tensor = tensors[index];
    tensor.isPlaced = false;
    tensor.storage = {};
    tensor.bytes = 0;
    tensor.dims.clear();
    if (!tensor.isLate)
      measure(index);
    else
      for (uint32_t dim : model.signature.entry.outputs[index]->dims)
        tensor.dims.push_back(shapes.find(dim).value_or(-1));
  }
  stage = Stage::Measured;
}

void Outputs::useGiven(Dense &tensor) const {
  if (tensor.given.size() < tensor.bytes)
    throw Error(CORBEL_ERROR_TENSOR, tensor.port->label(), ": ",
                formatTensorType(tensor.port->type(), tensor.dims), " takes ", tensor.bytes,
                " bytes, but its buffer has ", tensor.given.size());
  tensor.storage = tensor.given;
}

/// Kernels assume that what they write overlaps nothing else.
void Outputs::checkOverlap() {
  callerMemory.clear();
  auto add = [&](const Storage &storage, uint64_t bytes, const Port &port, bool isWritten) {
    // Devices that have pointers share the host's address space. On the others, tensors overlap
    // when they name the same object, so that stands in for them.
    const void *start = storage.memory ? storage.memory->pointer() : storage.host.data();
    auto begin = reinterpret_cast<uintptr_t>(start ? start : storage.memory.get());
    if (bytes != 0)
      callerMemory.push_back({begin, begin + (start ? bytes : 1), &port, isWritten});
  };
  for (const Dense &tensor : tensors)
    if (tensor.given.isSet())
      add(tensor.given, tensor.isLate ? tensor.given.size() : tensor.bytes, *tensor.port, true);
  if (callerMemory.empty())
    return;
  for (const Port &port : model.signature.inputs)
    add(inputs.storage(port.position), inputs.bytes(port.position), port, false);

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

/// Memory in which no input lies. Even an empty tensor gets a real address.
std::span<std::byte> Outputs::takeUnread(Mappings &mappings, uint64_t bytes) const {
  auto unread = std::ranges::find_if(mappings, [&](const platform::Mapping &mapping) {
    return !inputs.anyLiesIn(mapping.bytes());
  });
  platform::Mapping &mapping = unread == mappings.end() ? mappings.emplace_back() : *unread;
  if (mapping.bytes().size() < std::max<uint64_t>(bytes, 1)) {
    mapping = {}; // First, so that the old and the new do not add up.
    mapping = platform::Mapping::allocate(std::max<uint64_t>(bytes, 1));
  }
  return mapping.bytes();
}

void Outputs::place() {
  constexpr uint64_t tooMuch = uint64_t{1} << 62; // For any machine, but not for a sum.
  auto isOwned = [](const Dense &tensor) { return !tensor.isLate && !tensor.given.isSet(); };
  uint64_t total = 0;
  for (Dense &tensor : tensors) {
    if (isOwned(tensor))
      total = std::min(total + alignUp(tensor.bytes, bufferAlignment), tooMuch);
    else if (!tensor.isLate)
      useGiven(tensor);
  }
  checkOverlap();
  if (std::ranges::none_of(tensors, isOwned))
    return;
  std::span<std::byte> rest = takeUnread(memory, total);
  for (Dense &tensor : tensors)
    if (isOwned(tensor)) {
      tensor.storage = {rest.first(tensor.bytes)};
      rest = rest.subspan(alignUp(tensor.bytes, bufferAlignment));
    }
}

bool Outputs::placeLate(size_t index) {
  Dense &tensor = tensors[index];
  uint64_t oldBytes = tensor.bytes;
  measure(index);
  if (std::exchange(tensor.isPlaced, true)) {
    if (tensor.bytes != oldBytes)
      throw Error(CORBEL_ERROR_ARTIFACT, "the artifact is damaged: ", tensor.port->label(),
                  " changes its size after it is written");
    return false;
  }
  if (tensor.given.isSet())
    useGiven(tensor);
  else
    tensor.storage = {takeUnread(tensor.lateMemory, tensor.bytes)};
  return true;
}

void Outputs::finish(const StringTable &strings) {
  for (size_t index = 0; index < tensors.size(); ++index) {
    Dense &tensor = tensors[index];
    if (tensor.isLate)
      placeLate(index);
    if (tensor.port->type() != CORBEL_STRING || tensor.port->position != index)
      continue;
    tensor.strings.clear();
    for (StringHandle handle :
         std::span(reinterpret_cast<StringHandle *>(tensor.storage.host.data()),
                   tensor.bytes / sizeof(StringHandle))) {
      // The gaps in a sequence may hold anything.
      std::string_view text = strings[strings.contains(handle) ? handle : 0];
      tensor.strings.push_back({text.data(), text.size()});
    }
  }
  stage = Stage::Finished;
}

//===--- Results --------------------------------------------------------------------------===//

std::span<const std::byte> Outputs::Dense::contents() const {
  if (port->type() == CORBEL_STRING)
    return std::as_bytes(std::span(strings));
  return storage.memory ? std::span<const std::byte>() : storage.host.first(bytes);
}

const Port &Outputs::readyPort(size_t index, Stage needed) const {
  const Port &port = ports.get(index);
  if (stage < needed)
    throw Error(CORBEL_ERROR_ARGUMENT, port.label(), " has no value yet; run the session first");
  return port;
}

corbel_value_info Outputs::describe(size_t index) const {
  const Port &port = readyPort(index, Stage::Finished);
  bool hasValue = !port.presence || tensors[*port.presence].storage.host.front() != std::byte();
  size_t count = port.layout ? tensors[*port.layout].dims.front() : 1;
  return {sizeof(corbel_value_info), hasValue, hasValue ? count : 0};
}

corbel_tensor Outputs::get(size_t index) const {
  const Port &port = readyPort(index, Stage::Measured);
  if (port.isSequence())
    throw Error(CORBEL_ERROR_TENSOR, port.label(),
                " is a sequence; read it with corbel_session_get_output_element");
  if (isFinished() && !describe(index).has_value)
    throw Error(CORBEL_ERROR_TENSOR, port.label(), " is an optional with no value");
  const Dense &tensor = tensors[port.position];
  return {.struct_size = sizeof(corbel_tensor),
          .type = port.type(),
          .rank = tensor.dims.size(),
          .dims = tensor.dims.data(),
          .data = isFinished() ? tensor.contents().data() : nullptr,
          .bytes = tensorBytes(port.type(), tensor.dims).value_or(0)};
}

corbel_tensor Outputs::element(size_t index, size_t position) const {
  const Port &port = ports.get(index);
  if (size_t count = describe(index).tensor_count; position >= count)
    throw Error(CORBEL_ERROR_ARGUMENT, port.label(), " has no tensor ", position, ": it has ",
                count);
  if (!port.isSequence())
    return get(index);

  const Dense &elements = tensors[port.position];
  const SequenceEntry &entry =
      reinterpret_cast<const SequenceEntry *>(tensors[*port.layout].storage.host.data())[position];
  std::span<const std::byte> contents = elements.contents();
  std::span dims(entry.dims.data(), std::min<uint64_t>(entry.rank, SequenceEntry::maxRank));
  std::optional<uint64_t> bytes = tensorBytes(port.type(), dims);
  std::optional<uint64_t> start = tensorBytes(port.type(), {&entry.start, 1});
  if (std::ssize(dims) != entry.rank || !bytes || !start || *start + *bytes > contents.size())
    throw Error(CORBEL_ERROR_ARTIFACT, "the artifact is damaged: tensor ", position, " of ",
                port.label(), " lies outside the sequence");
  if (*bytes != 0 && entry.start * typeInfo(port.type()).bits % 8 != 0)
    throw Error(CORBEL_ERROR_TENSOR, "tensor ", position, " of ", port.label(),
                " starts within a byte, which is not supported; cast it to a wider type");
  return {sizeof(corbel_tensor),    port.type(), dims.size(), dims.data(),
          contents.data() + *start, *bytes};
}

} // namespace corbel::runtime
