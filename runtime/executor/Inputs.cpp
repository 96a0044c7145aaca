// A session's inputs: the caller's values, as the dense tensors that kernels read.

#include "runtime/executor/Inputs.h"

#include "runtime/artifact/Steps.h"
#include "runtime/support/Alignment.h"
#include "runtime/support/ElementType.h"

#include <cstring>
#include <numeric>

namespace corbel::runtime {

using artifact::SequenceEntry;

void checkMemory(const Model &model, const Port &port, const SharedMemory &memory) {
  if (memory && (port.isSequence() || port.type() == CORBEL_STRING))
    throw Error(CORBEL_ERROR_TENSOR, port.label(), " is ", port.formatType(),
                ", and only a tensor of numbers can lie in device memory");
  if (memory && &memory->device != model.device)
    throw Error(CORBEL_ERROR_ARGUMENT, port.label(), ": its memory is on ",
                memory->device.info().name, ", and the model is on ", model.deviceInfo.name);
}

static std::span<const int64_t> dimsOf(const Port &port, const corbel_tensor &tensor) {
  if (!tensor.dims && tensor.rank != 0)
    throw Error(CORBEL_ERROR_ARGUMENT, port.label(), ": its dimensions are null");
  return {tensor.dims, tensor.rank};
}

static void checkData(const Port &port, const corbel_tensor &tensor, const SharedMemory &memory) {
  std::span dims = dimsOf(port, tensor);
  std::optional<uint64_t> bytes = tensorBytes(tensor.type, dims);
  if (bytes != tensor.bytes)
    throw Error(CORBEL_ERROR_TENSOR, port.label(), ": ", formatTensorType(tensor.type, dims),
                bytes ? concat(" takes ", *bytes, " bytes, not ", tensor.bytes) : " is too large");
  if (memory && memory->size < tensor.bytes)
    throw Error(CORBEL_ERROR_TENSOR, port.label(), ": ", formatTensorType(tensor.type, dims),
                " takes ", tensor.bytes, " bytes, but its memory has ", memory->size);
  if (memory || tensor.bytes == 0)
    return;
  if (!tensor.data)
    throw Error(CORBEL_ERROR_ARGUMENT, port.label(), ": its data is null");
  port.checkAlignment(tensor.data);
}

std::span<std::byte> Inputs::Dense::allocate(const Port &port, corbel_type type) {
  std::optional<uint64_t> size = tensorBytes(kernelType(type), dims);
  if (!size)
    throw Error(CORBEL_ERROR_TENSOR, port.label(), " would be ", formatTensorType(type, dims));
  bytes = *size;
  owned.assign(bytes, std::byte());
  storage = {owned};
  return owned;
}

Inputs::Inputs(const Model &model)
    : model(model), ports(model.signature.inputs), values(ports.size()),
      tensors(model.signature.entry.inputs.size()) {
  for (size_t index = 0; index < ports.size(); ++index)
    if (ports[index].isOptional())
      setNone(index);
  for (const Port &port : model.signature.states)
    createState(port);
}

void Inputs::createState(const Port &port) {
  std::optional<uint64_t> bytes = tensorBytes(port.type(), port.dims);
  std::span initial = model.file.bytes(port.tensor.initial);
  if (!bytes || (!initial.empty() && initial.size() != bytes))
    throw Error(CORBEL_ERROR_ARTIFACT, "the artifact is damaged: ", port.label(),
                " has the wrong size");
  auto memory = states.emplace_back(std::make_shared<DeviceMemory>(*model.device, *bytes));
  // Fresh pages are zeros, and take no memory while they are only read.
  platform::Mapping zeros = platform::Mapping::allocate(initial.empty() ? *bytes : 0);
  memory->write(0, initial.empty() ? zeros.bytes().first(*bytes) : initial);
  tensors[port.position] = {.storage = {.memory = memory}, .dims = port.dims, .bytes = *bytes};
}

DeviceMemory &Inputs::state(size_t index, uint64_t bytes) const {
  const Port &port = model.signature.states.get(index);
  if (bytes != states[index]->size)
    throw Error(CORBEL_ERROR_TENSOR, port.label(), ": ", port.formatType(), " takes ",
                states[index]->size, " bytes, not ", bytes);
  return *states[index];
}

const Port &Inputs::reset(size_t index) {
  const Port &port = ports.get(index);
  values[index].state = Value::State::Missing;
  values[index].text.clear();
  values[index].ends.clear();
  tensors[port.position].storage = {};
  return port;
}

void Inputs::copyStrings(size_t index, const corbel_tensor &tensor) {
  Value &value = values[index];
  for (corbel_string string : std::span(static_cast<const corbel_string *>(tensor.data),
                                        tensor.bytes / sizeof(corbel_string))) {
    if (!string.data && string.length != 0)
      throw Error(CORBEL_ERROR_ARGUMENT, ports[index].label(), ": a string's data is null");
    value.text += std::string_view(string.data, string.length);
    value.ends.push_back(value.text.size());
  }
}

void Inputs::set(size_t index, const corbel_tensor &tensor, SharedMemory memory) {
  const Port &port = reset(index);
  port.checkType(tensor.type, dimsOf(port, tensor));
  checkMemory(model, port, memory);
  if (port.tensor.role == artifact::Role::State && !memory)
    throw Error(CORBEL_ERROR_TENSOR, port.label(),
                " is a language model's cache, which must lie in "
                "device memory; use `corbel generate`, or a generator");
  checkData(port, tensor, memory);

  Dense &dense = tensors[port.position];
  dense.dims.assign(tensor.dims, tensor.dims + tensor.rank);
  if (tensor.type == CORBEL_STRING) {
    copyStrings(index, tensor);
    dense.allocate(port, tensor.type);
  } else {
    // The kernel ABI has one pointer type for what is read and what is written.
    auto *data = static_cast<std::byte *>(const_cast<void *>(tensor.data));
    dense.bytes = tensor.bytes;
    dense.storage = memory ? Storage{.memory = std::move(memory)} : Storage{{data, tensor.bytes}};
  }
  values[index].state = Value::State::Set;
}

void Inputs::setSequence(size_t index, std::span<const corbel_tensor> elements) {
  const Port &port = reset(index);
  if (!port.isSequence())
    throw Error(CORBEL_ERROR_TENSOR, port.label(), ": expected ", port.formatType(),
                ", got a sequence");
  Dense &layout = tensors[*port.layout];
  layout.dims.assign({std::ssize(elements), sizeof(SequenceEntry) / sizeof(int64_t)});
  auto *entries = reinterpret_cast<SequenceEntry *>(layout.allocate(port, CORBEL_INT64).data());

  // Each tensor starts on a byte, even if its elements are narrower.
  unsigned bits = typeInfo(port.type()).bits;
  int64_t total = 0;
  for (size_t position = 0; position < elements.size(); ++position) {
    const corbel_tensor &tensor = elements[position];
    std::span dims = dimsOf(port, tensor);
    if (tensor.type != port.type() || dims.size() > SequenceEntry::maxRank)
      throw Error(CORBEL_ERROR_TENSOR, port.label(), ": expected ", port.formatType(), ", of rank ",
                  SequenceEntry::maxRank, " at most, but tensor ", position, " is ",
                  formatTensorType(tensor.type, dims));
    checkData(port, tensor, nullptr);
    entries[position] = {total, std::ssize(dims)};
    entries[position].dims.fill(1);
    std::ranges::copy(dims, entries[position].dims.begin());
    total += alignUp(tensor.bytes * 8, std::lcm(bits, 8U)) / bits;
  }

  Dense &dense = tensors[port.position];
  dense.dims.assign({total});
  std::span<std::byte> bytes = dense.allocate(port, port.type());
  for (size_t position = 0; position < elements.size(); ++position) {
    const corbel_tensor &tensor = elements[position];
    if (tensor.type == CORBEL_STRING)
      copyStrings(index, tensor);
    else if (tensor.bytes != 0)
      std::memcpy(&bytes[entries[position].start * bits / 8], tensor.data, tensor.bytes);
  }
  values[index].state = Value::State::Set;
}

void Inputs::setNone(size_t index) {
  const Port &port = reset(index);
  if (!port.isOptional())
    throw Error(CORBEL_ERROR_TENSOR, port.label(), ": expected ", port.formatType(),
                ", got an optional with no value");
  if (port.isSequence())
    setSequence(index, {});
  values[index].state = Value::State::None;
}

/// Reads each symbol off the dimensions that are exactly that symbol, which must agree. One that
/// only optionals with no value have is zero.
void Inputs::bindSymbols(Shapes &shapes) const {
  std::span<const Signature::SymbolUse> uses = model.signature.symbolUses;
  while (!uses.empty()) {
    uint32_t symbol = uses.front().symbol;
    const Signature::SymbolUse *first = nullptr;
    int64_t bound = 0;
    for (; !uses.empty() && uses.front().symbol == symbol; uses = uses.subspan(1)) {
      const Signature::SymbolUse &use = uses.front();
      const Port &port = ports[use.port];
      if (values[use.port].state == Value::State::None)
        continue;
      const std::vector<int64_t> &dims = tensors[use.tensor].dims;
      if (!first) {
        first = &use;
        bound = dims[use.axis];
      } else if (dims[use.axis] != bound) {
        throw Error(CORBEL_ERROR_TENSOR, port.label(), ": expected ", port.formatType(), ", got ",
                    formatTensorType(port.type(), dims), "; ",
                    printable(model.signature.entry.symbols[symbol]), " is ", dims[use.axis],
                    " here, but ", bound, " in dimension ", first->axis, " of ",
                    ports[first->port].label());
      }
    }
    shapes.bind(symbol, bound);
  }
}

void Inputs::bind(Shapes &shapes) {
  std::string missing;
  for (size_t index = 0; index < ports.size(); ++index)
    if (const Port &port = ports[index]; values[index].state == Value::State::Missing)
      missing += concat(missing.empty() ? "" : ", ", port.label(), " (", port.formatType(), ")");
  if (!missing.empty())
    throw Error(CORBEL_ERROR_TENSOR, "missing ", missing);

  bindSymbols(shapes);
  // A failed requirement explains an overflow or a division by zero better than the arithmetic.
  const artifact::EntryPointT &entry = model.signature.entry;
  for (const auto &requirement : entry.requirements)
    if (shapes.find(requirement->value))
      shapes.check(*requirement);
  for (const auto &requirement : entry.requirements)
    shapes.check(*requirement);

  for (size_t index = 0; index < ports.size(); ++index) {
    const Port &port = ports[index];
    bool isNone = values[index].state == Value::State::None;
    if (port.presence)
      tensors[*port.presence].allocate(port, CORBEL_BOOL).front() = std::byte(!isNone);
    for (size_t tensor = port.position; tensor <= port.layout.value_or(port.position); ++tensor) {
      const artifact::TensorT &declared = *entry.inputs[tensor];
      Dense &dense = tensors[tensor];
      if (isNone) {
        shapes.measure(declared.type, declared.dims, dense.dims);
        dense.allocate(port, static_cast<corbel_type>(declared.type));
      }
      for (size_t axis = 0; axis < dense.dims.size(); ++axis)
        if (int64_t expected = shapes[declared.dims[axis]]; dense.dims[axis] != expected)
          throw Error(CORBEL_ERROR_TENSOR, port.label(), ": expected ", port.formatType(), ", got ",
                      formatTensorType(port.type(), dense.dims), "; ",
                      formatShapeValue(entry, declared.dims[axis]), " is ", expected,
                      shapes.formatSymbols());
    }
  }
}

void Inputs::intern(StringTable &strings) {
  for (size_t index = 0; index < ports.size(); ++index) {
    auto *next = reinterpret_cast<StringHandle *>(tensors[ports[index].position].owned.data());
    std::string_view text = values[index].text;
    size_t begin = 0;
    for (size_t end : values[index].ends) {
      *next++ = strings.intern(text.substr(begin, end - begin));
      begin = end;
    }
  }
}

bool Inputs::anyLiesIn(std::span<const std::byte> range) const {
  return std::ranges::any_of(tensors, [&](const Dense &tensor) {
    auto distance = reinterpret_cast<uintptr_t>(tensor.storage.host.data()) -
                    reinterpret_cast<uintptr_t>(range.data());
    return distance < range.size();
  });
}

} // namespace corbel::runtime
