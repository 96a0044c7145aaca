// An owned file descriptor, and the system calls on one that need a loop.

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <utility>

namespace corbel::platform {

class Descriptor {
public:
  explicit Descriptor(int number = -1) : number(number) {}
  Descriptor(Descriptor &&other) noexcept : number(std::exchange(other.number, -1)) {}
  Descriptor &operator=(Descriptor &&other) noexcept {
    std::swap(number, other.number);
    return *this;
  }
  ~Descriptor();

  /// A new file that lives in memory and has no name.
  static Descriptor createInMemory();

  explicit operator bool() const { return number >= 0; }
  int get() const { return number; }

  /// A path that opens the same file, even one with no name.
  std::string path() const;

  /// These return false, with errno set, on failure.
  bool write(std::span<const std::byte> bytes) const;
  bool copyTo(const Descriptor &destination) const;

private:
  int number;
};

/// The text for the current errno.
std::string systemError();

} // namespace corbel::platform
