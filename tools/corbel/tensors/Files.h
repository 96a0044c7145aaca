// The files that hold a model's inputs and outputs: NumPy's .npy and .npz, and ONNX's .pb.

#pragma once

#include "tools/corbel/tensors/Tensor.h"

#include <optional>

namespace corbel::cli {

/// A .pb file does not say which message it holds: only the model does.
struct ValueType {
  bool isSequence = false, isOptional = false;
};

/// A tensor, a sequence of them, or an optional with no value.
struct Value {
  bool hasValue = true, isSequence = false;
  std::vector<Tensor> tensors;

  static Value of(Tensor tensor);
};

/// The tensors of an output, or none for an optional with no value.
using ValueView = std::optional<std::vector<corbel_tensor>>;

struct ArchiveEntry {
  std::string name;
  Tensor tensor;
};

/// Tells the format by the content. Each method throws a runtime::Error that names the path.
class InputFile {
public:
  explicit InputFile(std::string path);

  /// Whether it is an .npz file.
  bool isArchive() const;
  std::vector<ArchiveEntry> entries() const;

  /// For any other file.
  Value value(ValueType type = {}) const;

  std::string path;

private:
  std::string_view content() const;
  template <typename Parse> auto withPathInErrors(Parse parse) const;

  platform::Mapping mapping;
};

/// Atomically writes `stem`.npy, or `stem`.pb if NumPy cannot hold the value, and returns the path.
std::string writeValueFile(const std::string &stem, std::string_view name, ValueType type,
                           const ValueView &tensors);

} // namespace corbel::cli
