// Native code, loaded from bytes in memory.

#pragma once

#include <cstddef>
#include <span>
#include <string>

namespace corbel::platform {

class SharedObject {
public:
  /// Whether the bytes are a shared object for this processor architecture.
  static bool isNative(std::span<const std::byte> image);

  /// Each instance is separate, whatever symbols others export. Throws a runtime::Error.
  explicit SharedObject(std::span<const std::byte> image);
  SharedObject(const SharedObject &) = delete;
  SharedObject &operator=(const SharedObject &) = delete;
  ~SharedObject();

  /// Null if there is no such symbol.
  void *find(const std::string &symbol) const;

private:
  void *handle;
};

} // namespace corbel::platform
