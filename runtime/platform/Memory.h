// Memory that comes straight from the operating system: fresh pages, and mapped files.

#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <utility>

namespace corbel::platform {

/// Owns a range of pages. A large one asks for huge pages, which spare the TLB.
class Mapping {
public:
  Mapping() = default;
  Mapping(Mapping &&other) noexcept : range(std::exchange(other.range, {})) {}
  Mapping &operator=(Mapping &&other) noexcept {
    std::swap(range, other.range);
    return *this;
  }
  ~Mapping();

  /// At least `size` writable bytes. Throws a runtime::Error if the process cannot have them.
  static Mapping allocate(size_t size);

  /// A whole file or pipe, read-only. Throws a runtime::Error that names the path.
  static Mapping openFile(const std::string &path);

  std::span<std::byte> bytes() const { return range; }

private:
  explicit Mapping(std::span<std::byte> range) : range(range) {}

  std::span<std::byte> range;
};

} // namespace corbel::platform
