// An entry point's inputs and outputs, and the checks on a caller's tensors that they imply.

#pragma once

#include "runtime/artifact/Format.h"
#include "runtime/include/corbel.h"

#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

namespace corbel::runtime {

using TensorList = std::vector<std::unique_ptr<artifact::TensorT>>;

/// An input or an output: one tensor of the entry point, or several if it is a sequence or
/// optional.
struct Port {
  /// Takes its tensors from `next` on, and moves that past them.
  Port(const char *role, const TensorList &tensors, size_t &next,
       const artifact::EntryPointT &entry);
  Port(Port &&) = default;

  bool isOptional() const { return presence.has_value(); }
  bool isSequence() const { return layout.has_value(); }
  corbel_type type() const { return static_cast<corbel_type>(tensor.type); }

  /// As in `input "pixel_values"`.
  std::string label() const;

  /// As in "float32 [batch, 3, 224, 224]" or "optional sequence of int64".
  std::string formatType() const;

  /// Throws unless the type, the rank and the fixed dimensions agree.
  void checkType(corbel_type givenType, std::span<const int64_t> givenDims) const;

  /// Throws unless `data` is aligned to the element.
  void checkAlignment(const void *data) const;

  const char *role;
  /// The indices of its tensors in the entry point. `position` is that of `tensor`.
  std::optional<size_t> presence;
  size_t position;
  std::optional<size_t> layout;
  /// Its elements.
  const artifact::TensorT &tensor;
  /// -1 where it is not a constant. A sequence has none.
  std::vector<int64_t> dims;
  std::vector<std::string> dimNames;
  /// The same, for C.
  std::vector<const char *> dimNamePointers;
};

/// All the inputs, all the outputs, or all the states.
class PortList : public std::vector<Port> {
public:
  /// Takes the tensors that a session owns, or else the others.
  PortList(const char *role, const TensorList &tensors, const artifact::EntryPointT &entry,
           bool areOwned = false);

  bool contains(std::string_view name) const { return indexByName.contains(name); }

  /// These throw a message that says what there is.
  size_t find(std::string_view name) const;
  const Port &get(size_t index) const;

private:
  const char *role;
  std::unordered_map<std::string_view, size_t> indexByName;
};

struct Signature {
  explicit Signature(const artifact::EntryPointT &entry);

  const artifact::EntryPointT &entry;
  PortList inputs;
  PortList outputs;
  PortList states;
  /// An input dimension that is exactly one symbol.
  struct SymbolUse {
    size_t symbol, port, tensor, axis;
    auto operator<=>(const SymbolUse &) const = default;
  };
  /// Ordered by symbol.
  std::vector<SymbolUse> symbolUses;
};

} // namespace corbel::runtime
