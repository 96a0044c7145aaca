// Built programs, kept on disk so that the next process need not build them again.

#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace corbel::runtime::opencl {

/// The cache only saves time: an entry that is damaged, or cannot be read or written, is a miss.
class CacheEntry {
public:
  /// `key` is all that the binary depends on. It is stored whole, so keys cannot collide.
  explicit CacheEntry(const std::string &key);

  std::optional<std::string> load() const;
  void store(const std::string &binary) const;

  /// Whether there is a directory to store in.
  bool prepareDirectory() const;

private:
  /// What the file starts with. The binary follows, then the checksum of both.
  std::string prefix;
  /// Empty if the cache is off.
  std::filesystem::path path;
};

} // namespace corbel::runtime::opencl
