// An owned file descriptor, and the system calls on one that need a loop.

#include "runtime/platform/Descriptor.h"

#include <cerrno>
#include <sys/mman.h>
#include <system_error>
#include <unistd.h>
#include <vector>

namespace corbel::platform {

Descriptor::~Descriptor() {
  if (number >= 0)
    close(number);
}

Descriptor Descriptor::createInMemory() { return Descriptor(memfd_create("corbel", MFD_CLOEXEC)); }

std::string Descriptor::path() const { return "/proc/self/fd/" + std::to_string(number); }

bool Descriptor::write(std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    ssize_t count = TEMP_FAILURE_RETRY(::write(number, bytes.data(), bytes.size()));
    if (count < 0)
      return false;
    bytes = bytes.subspan(count);
  }
  return true;
}

bool Descriptor::copyTo(const Descriptor &destination) const {
  constexpr size_t pipeCapacity = 65536;
  std::vector<std::byte> block(pipeCapacity);
  while (true) {
    ssize_t count = TEMP_FAILURE_RETRY(read(number, block.data(), block.size()));
    if (count <= 0)
      return count == 0;
    if (!destination.write(std::span(block).first(count)))
      return false;
  }
}

std::string systemError() { return std::generic_category().message(errno); }

} // namespace corbel::platform
