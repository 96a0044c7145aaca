// An entry point's inputs and outputs, and the checks on a caller's tensors that they imply.

#include "runtime/executor/Signature.h"

#include "runtime/artifact/Steps.h"
#include "runtime/executor/Shapes.h"
#include "runtime/support/ElementType.h"
#include "runtime/support/Error.h"

#include <algorithm>

namespace corbel::runtime {

using artifact::EntryPointT;
using artifact::Role;
using artifact::ShapeOp;
using artifact::ShapeValue;

static std::optional<size_t> take(Role role, const TensorList &tensors, size_t &next) {
  if (next == tensors.size() || tensors[next]->role != role)
    return std::nullopt;
  return next++;
}

Port::Port(const char *role, const TensorList &tensors, size_t &next, const EntryPointT &entry)
    : role(role), presence(take(Role::Presence, tensors, next)), position(next++),
      layout(take(Role::Layout, tensors, next)), tensor(*tensors[position]) {
  if (isSequence())
    return;
  for (uint32_t dim : tensor.dims) {
    const ShapeValue &value = entry.shapeProgram[dim];
    dims.push_back(value.op() == ShapeOp::Constant ? value.immediate() : -1);
    dimNames.push_back(formatShapeValue(entry, dim));
  }
  for (const std::string &name : dimNames)
    dimNamePointers.push_back(name.c_str());
}

std::string Port::label() const { return concat(role, " ", quote(tensor.name)); }

std::string Port::formatType() const {
  const char *element = typeInfo(type()).name;
  return concat(isOptional() ? "optional " : "", isSequence()
                                                     ? concat("sequence of ", element)
                                                     : concat(element, " [", join(dimNames), "]"));
}

static bool fits(std::span<const int64_t> given, std::span<const int64_t> declared) {
  return std::ranges::equal(given, declared, [](int64_t size, int64_t wanted) {
    return size >= 0 && (wanted == -1 || size == wanted);
  });
}

/// A guess at the usual mistakes.
static const char *shapeHint(std::span<const int64_t> given, std::span<const int64_t> declared) {
  std::vector<int64_t> dims(given.begin(), given.end());
  if (dims.size() + 1 == declared.size()) {
    dims.insert(dims.begin(), 1);
    return fits(dims, declared) ? "; does it lack the batch dimension?" : "";
  }
  if (dims.size() < 4)
    return "";
  std::rotate(dims.begin() + 1, dims.end() - 1, dims.end());
  if (fits(dims, declared))
    return "; is it channels-last?";
  std::rotate(dims.begin() + 1, dims.begin() + 3, dims.end());
  return fits(dims, declared) ? "; is it channels-first?" : "";
}

void Port::checkType(corbel_type givenType, std::span<const int64_t> givenDims) const {
  bool shapeFits = !isSequence() && fits(givenDims, dims);
  if (shapeFits && givenType == type())
    return;
  throw Error(CORBEL_ERROR_TENSOR, label(), ": expected ", formatType(), ", got ",
              formatTensorType(givenType, givenDims),
              shapeFits ? concat("; convert it to ", typeInfo(type()).name)
                        : shapeHint(givenDims, dims));
}

void Port::checkAlignment(const void *data) const {
  unsigned alignment = typeInfo(type()).alignment;
  if (reinterpret_cast<uintptr_t>(data) % alignment != 0)
    throw Error(CORBEL_ERROR_TENSOR, label(), ": its data must be aligned to ", alignment,
                " bytes");
}

PortList::PortList(const char *role, const TensorList &tensors, const EntryPointT &entry,
                   bool areOwned)
    : role(role) {
  for (size_t next = 0; next < tensors.size();) {
    if ((tensors[next]->role == Role::Owned) != areOwned) {
      ++next;
      continue;
    }
    indexByName.emplace(tensors[next]->name, size());
    emplace_back(role, tensors, next, entry);
  }
}

size_t PortList::find(std::string_view name) const {
  if (auto found = indexByName.find(name); found != indexByName.end())
    return found->second;
  std::string names = join(*this, [](const Port &port) { return quote(port.tensor.name); });
  throw Error(CORBEL_ERROR_TENSOR, "the model has no ", role, " named ", quote(name), "; it has ",
              empty() ? "none" : names);
}

const Port &PortList::get(size_t index) const {
  if (index >= size())
    throw Error(CORBEL_ERROR_ARGUMENT, "there is no ", role, " ", index, ": the model has ",
                size());
  return (*this)[index];
}

Signature::Signature(const EntryPointT &entry)
    : entry(entry), inputs("input", entry.inputs, entry), outputs("output", entry.outputs, entry),
      states("state", entry.inputs, entry, /*areOwned=*/true) {
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Port &port = inputs[index];
    for (size_t tensor = port.position; tensor <= port.layout.value_or(port.position); ++tensor) {
      const std::vector<uint32_t> &dims = entry.inputs[tensor]->dims;
      for (size_t axis = 0; axis < dims.size(); ++axis)
        if (std::optional<uint32_t> symbol = asSymbol(entry, dims[axis]))
          symbolUses.push_back({*symbol, index, tensor, axis});
    }
  }
  std::ranges::sort(symbolUses);
}

} // namespace corbel::runtime
