// The memory that kernels and copies can reach: device allocations and pinned host memory.

#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

namespace corbel::emulator {

/// Fills memory that nothing has written. It reads as NaN in every IEEE format, and as -1.
constexpr int poison = 0xFF;

/// Each device allocation lies alone in a window of addresses that is never used again, so an
/// address names its allocation even when it is out of bounds or stale. The windows are not
/// canonical on x86-64: a host that follows a device pointer crashes, as it would with a GPU.
class GlobalMemory {
public:
  struct Allocation {
    uint64_t address = 0;
    uint64_t size = 0;
    /// Null once freed.
    std::byte *bytes = nullptr;
    int device = 0;
    /// No two allocations of a process have the same.
    uint64_t serial = 0;
  };

  GlobalMemory() = default;
  GlobalMemory(const GlobalMemory &) = delete;
  ~GlobalMemory();

  /// Poisoned, and aligned to 256 bytes but no more. Returns 0 if the host has no room.
  uint64_t allocate(uint64_t size, int device);
  void free(uint64_t address);

  static bool isDeviceAddress(uint64_t address) { return address >= firstWindow; }

  /// The live device allocation or the pinned range that holds the address, or null.
  const Allocation *find(uint64_t address) const;

  void pin(void *bytes, uint64_t size);
  void unpin(void *bytes);

  /// Where the host keeps these bytes. Throws a Fault unless the device can reach them all.
  std::byte *resolve(uint64_t address, uint64_t size, int device) const {
    if (uint64_t index = windowOf(address); index < allocations.size()) {
      const Allocation &in = allocations[index];
      uint64_t offset = address - in.address;
      if (in.bytes && offset < in.size && size <= in.size - offset && in.device == device)
        return in.bytes + offset;
    }
    return resolvePinned(address, size);
  }

private:
  static constexpr uint64_t firstWindow = uint64_t{1} << 62;
  /// An allocation starts in the middle of its window, which leaves it 128 GiB.
  static constexpr unsigned windowBits = 38;

  static uint64_t windowOf(uint64_t address) { return (address - firstWindow) >> windowBits; }
  std::byte *resolvePinned(uint64_t address, uint64_t size) const;

  std::vector<Allocation> allocations;
  std::map<uint64_t, Allocation> pinned;
  uint64_t serials = 0;
};

} // namespace corbel::emulator
