// Memory on a device that a caller owns, to keep inputs and outputs there between runs.

#include "runtime/executor/DeviceMemory.h"

#include "runtime/support/Error.h"

#include <algorithm>

namespace corbel::runtime {

DeviceMemory::DeviceMemory(const Device &device, uint64_t size)
    : device(device), size(size), allocation(device.allocate(std::max<uint64_t>(size, 1))) {}

static std::unique_ptr<Allocation> wrap(const Device &device, void *pointer, uint64_t size) {
  // A GPU's widest access.
  constexpr uintptr_t alignment = 16;
  if (size == 0)
    return device.allocate(1);
  auto start = reinterpret_cast<uintptr_t>(pointer);
  if (!pointer)
    throw Error(CORBEL_ERROR_ARGUMENT, "`pointer` is null");
  if (start % alignment != 0)
    throw Error(CORBEL_ERROR_ARGUMENT, "`pointer` is not aligned to ", alignment,
                " bytes; copy the tensor to the start of an allocation");
  if (size > UINTPTR_MAX - start)
    throw Error(CORBEL_ERROR_ARGUMENT, "there cannot be ", size, " bytes at `pointer`");
  return device.wrap(pointer, size);
}

DeviceMemory::DeviceMemory(const Device &device, void *pointer, uint64_t size)
    : device(device), size(size), allocation(wrap(device, pointer, size)) {}

void DeviceMemory::checkRange(uint64_t offset, std::span<const std::byte> bytes) const {
  if (!bytes.data() && !bytes.empty())
    throw Error(CORBEL_ERROR_ARGUMENT, "`data` is null");
  if (offset > size || bytes.size() > size - offset)
    throw Error(CORBEL_ERROR_ARGUMENT, bytes.size(), " bytes at offset ", offset,
                " do not fit in device memory of ", size, " bytes");
}

void DeviceMemory::write(uint64_t offset, std::span<const std::byte> bytes) {
  checkRange(offset, bytes);
  if (!bytes.empty())
    allocation->write(offset, bytes);
}

void DeviceMemory::read(uint64_t offset, std::span<std::byte> bytes) const {
  checkRange(offset, bytes);
  if (!bytes.empty())
    allocation->read(offset, bytes);
}

} // namespace corbel::runtime
