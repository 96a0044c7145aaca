// Native code, loaded from bytes in memory.

#include "runtime/platform/SharedObject.h"

#include "runtime/platform/Descriptor.h"
#include "runtime/support/Error.h"

#include <climits>
#include <cstring>
#include <dlfcn.h>
#include <elf.h>
#include <filesystem>
#include <sys/stat.h>

namespace corbel::platform {

using runtime::Error;

bool SharedObject::isNative(std::span<const std::byte> image) {
#if defined(__x86_64__)
  constexpr uint16_t machine = EM_X86_64;
#elif defined(__aarch64__)
  constexpr uint16_t machine = EM_AARCH64;
#endif
  Elf64_Ehdr header;
  if (image.size() < sizeof(header))
    return false;
  std::memcpy(&header, image.data(), sizeof(header));
  return std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_type == ET_DYN &&
         header.e_machine == machine;
}

/// dlopen returns an object that it already has if the path is the same, and descriptor numbers
/// are reused. So the path also spells the file's inode number, one bit per "./" or "/".
static std::string uniquePath(const Descriptor &file, ino_t inode) {
  // A debugger opens this path too, and its own "self" is another process.
  std::error_code error;
  std::string path = std::filesystem::canonical("/proc/self/fd", error).string() + "/";
  if (error)
    throw Error(CORBEL_ERROR_DEVICE, "cannot load the model's code: /proc is not mounted");
  // So that loading allocates as often whatever the inode is.
  path.reserve(PATH_MAX);
  for (; inode != 0; inode >>= 1)
    path += inode & 1 ? "./" : "/";
  path += std::to_string(file.get());
  return path;
}

SharedObject::SharedObject(std::span<const std::byte> image) {
  Descriptor file = Descriptor::createInMemory();
  struct stat status = {};
  if (!file || !file.write(image) || fstat(file.get(), &status) != 0)
    throw Error(CORBEL_ERROR_RESOURCES, "cannot load the model's code: ", systemError());

  std::string path = uniquePath(file, status.st_ino);
  handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle) {
    std::string_view cause = dlerror();
    if (cause.starts_with(path + ": "))
      cause.remove_prefix(path.size() + 2);
    throw Error(CORBEL_ERROR_DEVICE, "cannot load the model's code: ", runtime::printable(cause));
  }
}

SharedObject::~SharedObject() { dlclose(handle); }

void *SharedObject::find(const std::string &symbol) const { return dlsym(handle, symbol.c_str()); }

} // namespace corbel::platform
