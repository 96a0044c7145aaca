// Memory on a device that a caller owns, to keep inputs and outputs there between runs.

#pragma once

#include "runtime/drivers/Driver.h"

namespace corbel::runtime {

/// The methods are those of the C API, and throw where it returns a status.
class DeviceMemory {
public:
  DeviceMemory(const Device &device, uint64_t size);
  /// Around memory that the caller has allocated.
  DeviceMemory(const Device &device, void *pointer, uint64_t size);

  /// Null if the device has no pointers.
  void *pointer() const { return allocation->pointer(); }
  Address address() const { return allocation->at(0); }
  void write(uint64_t offset, std::span<const std::byte> bytes);
  void read(uint64_t offset, std::span<std::byte> bytes) const;

  const Device &device;
  const uint64_t size;

private:
  void checkRange(uint64_t offset, std::span<const std::byte> bytes) const;

  std::unique_ptr<Allocation> allocation;
};

} // namespace corbel::runtime
