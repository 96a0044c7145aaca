// An entry point's inputs and outputs, and the checks on a caller's tensors that they imply.

#pragma once

#include "runtime/artifact/Format.h"
#include "runtime/include/corbel.h"

#include <span>
#include <string>
#include <unordered_map>
#include <vector>

namespace corbel::runtime {

/// An input or an output.
struct Port {
  Port(const char *role, const artifact::TensorT &tensor, const artifact::EntryPointT &entry);
  Port(Port &&) = default;

  corbel_type type() const { return static_cast<corbel_type>(tensor.type); }

  /// As in `input "pixel_values"`.
  std::string label() const;

  /// As in "float32 [batch, 3, 224, 224]".
  std::string formatType() const;

  /// Throws unless the type, the rank and the fixed dimensions agree.
  void checkType(corbel_type givenType, std::span<const int64_t> givenDims) const;

  /// Throws unless `data` is aligned to the element.
  void checkAlignment(const void *data) const;

  const char *role;
  const artifact::TensorT &tensor;
  /// -1 where it is not a constant.
  std::vector<int64_t> dims;
  std::vector<std::string> dimNames;
  /// The same, for C.
  std::vector<const char *> dimNamePointers;
};

/// All the inputs, or all the outputs.
class PortList : public std::vector<Port> {
public:
  PortList(const char *role, const std::vector<std::unique_ptr<artifact::TensorT>> &tensors,
           const artifact::EntryPointT &entry);

  bool contains(std::string_view name) const { return indexByName.contains(name); }

  /// These throw a message that says what there is.
  size_t find(std::string_view name) const;
  const Port &get(size_t index) const;

private:
  const char *role;
  std::unordered_map<std::string_view, size_t> indexByName;
};

/// The dimensions of each input.
using InputShapes = std::span<const std::vector<int64_t>>;

struct Signature {
  explicit Signature(const artifact::EntryPointT &entry);

  /// Reads the symbols' values off inputs that passed checkType(). Throws if two disagree.
  void bindSymbols(InputShapes shapes, std::span<int64_t> symbols) const;

  const artifact::EntryPointT &entry;
  PortList inputs;
  PortList outputs;

private:
  /// An input dimension that is exactly one symbol.
  struct SymbolUse {
    size_t symbol, input, axis;
    auto operator<=>(const SymbolUse &) const = default;
  };
  /// Ordered by symbol.
  std::vector<SymbolUse> symbolUses;
};

} // namespace corbel::runtime
