// Memory that comes straight from the operating system: fresh pages, and mapped files.

#include "runtime/platform/Memory.h"

#include "runtime/platform/Descriptor.h"
#include "runtime/platform/Resources.h"
#include "runtime/support/Alignment.h"
#include "runtime/support/Error.h"

#include <cstdlib>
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

/// For tests, since no sanitizer sees generated code. Every mapping then lies between two pages
/// that fault, and the memory that was asked for touches one of them.
enum class Guard : uint8_t { None, Before, After };

static Guard guard() {
  static const Guard chosen = [] {
    const char *value = std::getenv("CORBEL_GUARD_PAGES");
    std::string_view text = value ? value : "";
    if (text.empty())
      return Guard::None;
    if (text != "before" && text != "after")
      throw Error(CORBEL_ERROR_ARGUMENT, "CORBEL_GUARD_PAGES is ", runtime::quote(text),
                  ", and not `before` or `after`");
    return text == "before" ? Guard::Before : Guard::After;
  }();
  return chosen;
}

static size_t pageSize() { return sysconf(_SC_PAGESIZE); }
static size_t guardSize() { return guard() == Guard::None ? 0 : pageSize(); }
static bool wantsHugePages(size_t size) {
  return size >= hugePageThreshold && guard() == Guard::None;
}

/// Gives back the pages that the range touches, and their guards.
static void unmap(std::span<std::byte> range) {
  size_t head = reinterpret_cast<uintptr_t>(range.data()) % pageSize() + guardSize();
  munmap(range.data() - head, head + range.size() + guardSize());
}

/// Like mmap, but returns null on failure, and starts a large mapping on a huge page.
static std::byte *map(size_t size, int protection, int flags, int descriptor) {
  size_t slack = wantsHugePages(size) ? hugePageSize : 0;
  size = alignUp(size, pageSize());
  void *reserved =
      mmap(nullptr, size + slack + 2 * guardSize(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (reserved == MAP_FAILED)
    return nullptr;

  std::byte *start = static_cast<std::byte *>(reserved) + guardSize();
  if (slack != 0) {
    size_t head = -reinterpret_cast<uintptr_t>(start) % hugePageSize;
    if (head != 0)
      munmap(start, head);
    start += head;
    munmap(start + size, slack - head);
  }
  if (mmap(start, size, protection, flags | MAP_FIXED, descriptor, 0) == MAP_FAILED) {
    unmap({start, size});
    return nullptr;
  }
  if (slack != 0)
    madvise(start, size, MADV_HUGEPAGE);
  return start;
}

Mapping::~Mapping() {
  if (!range.empty())
    unmap(range);
}

Mapping Mapping::allocate(size_t size) {
  if (size == 0)
    return {};
  // Linux may grant more than there is, and kill the process when it touches the pages.
  if (size > memoryLimit())
    throw Error(CORBEL_ERROR_RESOURCES, "out of memory: ", runtime::formatBytes(size),
                " are needed, and this process may use ", runtime::formatBytes(memoryLimit()));
  if (wantsHugePages(size))
    size = alignUp(size, hugePageSize);
  std::byte *start = map(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
  if (!start)
    throw Error(CORBEL_ERROR_RESOURCES, "out of memory: cannot allocate ",
                runtime::formatBytes(size));
  if (guard() == Guard::After)
    start += -size % pageSize();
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
