// Allocates device memory, and says what is wrong with an address that misses it.

#include "test/emulator/engine/GlobalMemory.h"

#include "test/emulator/engine/Fault.h"

#include <cstdlib>
#include <cstring>

namespace corbel::emulator {

GlobalMemory::~GlobalMemory() {
  for (Allocation &allocation : allocations)
    std::free(allocation.bytes);
}

uint64_t GlobalMemory::allocate(uint64_t size, int device) {
  constexpr uint64_t promisedAlignment = 256;
  auto *bytes = static_cast<std::byte *>(std::malloc(size));
  if (!bytes)
    return 0;
  std::memset(bytes, poison, size);
  uint64_t middle = firstWindow + ((2 * allocations.size() + 1) << (windowBits - 1));
  allocations.push_back({middle + promisedAlignment, size, bytes, device, ++serials});
  return allocations.back().address;
}

void GlobalMemory::free(uint64_t address) {
  Allocation &allocation = allocations.at(windowOf(address));
  std::free(allocation.bytes);
  allocation.bytes = nullptr;
}

const GlobalMemory::Allocation *GlobalMemory::find(uint64_t address) const {
  const Allocation *near = nullptr;
  if (windowOf(address) < allocations.size())
    near = &allocations[windowOf(address)];
  else if (auto after = pinned.upper_bound(address); after != pinned.begin())
    near = &std::prev(after)->second;
  return near && near->bytes && address - near->address < near->size ? near : nullptr;
}

void GlobalMemory::pin(void *bytes, uint64_t size) {
  auto address = reinterpret_cast<uint64_t>(bytes);
  pinned[address] = {address, size, static_cast<std::byte *>(bytes), 0, ++serials};
}

void GlobalMemory::unpin(void *bytes) { pinned.erase(reinterpret_cast<uint64_t>(bytes)); }

std::byte *GlobalMemory::resolvePinned(uint64_t address, uint64_t size) const {
  bool onDevice = windowOf(address) < allocations.size();
  const Allocation *in = onDevice ? &allocations[windowOf(address)] : find(address);
  if (!in)
    throw Fault("address ", address, " is neither device memory nor pinned host memory");
  if (!in->bytes)
    throw Fault("access to an allocation of ", in->size, " bytes that has been freed");
  uint64_t offset = address - in->address;
  if (offset >= in->size || size > in->size - offset)
    throw Fault("out of bounds: ", size, " bytes at offset ", static_cast<int64_t>(offset),
                " of an allocation of ", in->size);
  if (onDevice)
    throw Fault("access to the memory of another device, number ", in->device);
  return in->bytes + offset;
}

} // namespace corbel::emulator
