// An output file that appears complete or not at all.

#pragma once

#include "runtime/platform/Descriptor.h"

#include <string>

namespace corbel::platform {

/// Until commit(), whatever is at the path stays as it was. A symbolic link is written through,
/// and a device or a pipe is written to, not replaced. Failures throw a runtime::Error.
class AtomicFile {
public:
  explicit AtomicFile(std::string path);
  AtomicFile(const AtomicFile &) = delete;
  AtomicFile &operator=(const AtomicFile &) = delete;
  ~AtomicFile();

  void write(uint64_t offset, std::span<const std::byte> bytes);
  void append(std::span<const std::byte> bytes) { write(end, bytes); }
  uint64_t size() const { return end; }

  /// Whether these bytes have been written at `offset`.
  bool holds(uint64_t offset, std::span<const std::byte> bytes) const;

  void commit();

private:
  void check(bool succeeded) const;
  std::string makeTemporaryPath() const;

  std::string path;
  /// The regular file to replace; empty for a device or a pipe.
  std::string destination;
  /// Empty while the file has no name.
  std::string temporaryPath;
  Descriptor file;
  uint64_t end = 0;
};

} // namespace corbel::platform
