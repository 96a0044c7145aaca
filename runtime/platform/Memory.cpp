// Memory that comes straight from the operating system: fresh pages, and mapped files.

#include "runtime/platform/Memory.h"

#include "runtime/platform/Descriptor.h"
#include "runtime/platform/Resources.h"
#include "runtime/support/Alignment.h"
#include "runtime/support/Error.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace corbel::platform {

using runtime::alignUp;
using runtime::Error;

static constexpr size_t hugePageSize = size_t{2} << 20;

/// About what a first-level TLB covers with small pages. Below it, a huge page is only waste.
static constexpr size_t hugePageThreshold = size_t{256} << 10;

/// Like mmap, but returns null on failure, and starts a large mapping on a huge page.
static std::byte *map(size_t size, int protection, int flags, int descriptor) {
  size_t slack = size >= hugePageThreshold ? hugePageSize : 0;
  size = alignUp(size, sysconf(_SC_PAGESIZE));
  void *reserved = mmap(nullptr, size + slack, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (reserved == MAP_FAILED)
    return nullptr;

  auto *start = static_cast<std::byte *>(reserved);
  if (slack != 0) {
    size_t head = -reinterpret_cast<uintptr_t>(start) % hugePageSize;
    if (head != 0)
      munmap(start, head);
    start += head;
    munmap(start + size, slack - head);
  }
  if (mmap(start, size, protection, flags | MAP_FIXED, descriptor, 0) == MAP_FAILED) {
    munmap(start, size);
    return nullptr;
  }
  if (slack != 0)
    madvise(start, size, MADV_HUGEPAGE);
  return start;
}

Mapping::~Mapping() {
  if (!range.empty())
    munmap(range.data(), range.size());
}

Mapping Mapping::allocate(size_t size) {
  if (size == 0)
    return {};
  // Linux may grant more than there is, and kill the process when it touches the pages.
  if (size > memoryLimit())
    throw Error(CORBEL_ERROR_RESOURCES, "out of memory: ", runtime::formatBytes(size),
                " are needed, and this process may use ", runtime::formatBytes(memoryLimit()));
  if (size >= hugePageThreshold)
    size = alignUp(size, hugePageSize);
  std::byte *start = map(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
  if (!start)
    throw Error(CORBEL_ERROR_RESOURCES, "out of memory: cannot allocate ",
                runtime::formatBytes(size));
  return Mapping({start, size});
}

Mapping Mapping::openFile(const std::string &path) {
  auto failure = [&](const std::string &cause) {
    return Error(CORBEL_ERROR_FILE, "cannot read ", runtime::printable(path), ": ", cause);
  };
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status = {};
  if (!file || fstat(file.get(), &status) != 0)
    throw failure(systemError());
  if (S_ISFIFO(status.st_mode)) {
    Descriptor copy = Descriptor::createInMemory();
    if (!copy || !file.copyTo(copy) || fstat(copy.get(), &status) != 0)
      throw failure(systemError());
    file = std::move(copy);
  }
  if (!S_ISREG(status.st_mode))
    throw failure(S_ISDIR(status.st_mode) ? "it is a directory" : "it is not a file");

  auto size = static_cast<size_t>(status.st_size);
  if (size == 0)
    return {};
  std::byte *start = map(size, PROT_READ, MAP_PRIVATE, file.get());
  if (!start)
    throw failure(systemError());
  return Mapping({start, size});
}

} // namespace corbel::platform
