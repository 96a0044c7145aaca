// A tensor in memory, and the files that hold one: NumPy's .npy and .npz, and ONNX's .pb.

#pragma once

#include "runtime/include/corbel.h"
#include "runtime/platform/Memory.h"
#include "runtime/support/Error.h"

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace corbel::cli {

/// Dense, row-major and little-endian.
class Tensor {
public:
  /// Filled with zeros.
  Tensor(corbel_type type, std::vector<int64_t> dims);

  /// The size that such a tensor has. Throws if the dimensions make no sense.
  static size_t sizeOf(corbel_type type, std::span<const int64_t> dims);

  std::span<std::byte> bytes() const { return storage.bytes().first(size); }
  corbel_tensor view() const {
    return {sizeof(corbel_tensor), type, dims.size(), dims.data(), bytes().data(), size};
  }

private:
  corbel_type type;
  std::vector<int64_t> dims;
  size_t size;
  platform::Mapping storage;
};

struct FileEntry {
  /// Its name in an .npz archive; empty in a file of one tensor.
  std::string name;
  Tensor tensor;
};

/// Tells the format by the content. Throws a runtime::Error that names the path.
std::vector<FileEntry> readTensorFile(const std::string &path);

/// Atomically writes `stem`.npy, or `stem`.pb if NumPy cannot hold the type, and returns the path.
std::string writeTensorFile(const std::string &stem, std::string_view name,
                            const corbel_tensor &tensor);

/// What the parsers throw. The message continues "PATH: ".
template <typename... Parts> runtime::Error badFile(const Parts &...parts) {
  return runtime::Error(CORBEL_ERROR_FILE, parts...);
}

} // namespace corbel::cli
