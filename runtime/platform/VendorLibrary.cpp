// A vendor's shared library, opened at run time and never closed.

#include "runtime/platform/VendorLibrary.h"

#include "runtime/support/Error.h"

#include <cstdlib>
#include <dlfcn.h>
#include <link.h>

namespace corbel::platform {

using runtime::Error;
using runtime::printable;

VendorLibrary::VendorLibrary(const Search &search) : search(search) {
  const char *given = std::getenv(search.variable);
  bool isGiven = given && *given;
  if (!isGiven && search.preloaded && dlsym(RTLD_DEFAULT, search.preloaded)) {
    handle = RTLD_DEFAULT;
    file = runtime::concat("the preloaded ", search.what);
    return;
  }
  std::span<const char *const> names = isGiven ? std::span(&given, 1) : search.names;
  for (const char *name : names)
    if (!handle)
      handle = dlopen(name, RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD);

  // A library that is there, but lacks one that it needs, says more than those that are not there.
  std::string cause;
  for (const char *name : names) {
    if (!handle)
      handle = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (handle)
      break;
    std::string_view error = dlerror();
    if (names.size() == 1 || !error.starts_with(runtime::concat(name, ": cannot open")))
      cause = printable(error);
  }
  if (!handle)
    throw Error(CORBEL_ERROR_DEVICE, "there is no ", search.what, " (",
                cause.empty() ? "none of " + runtime::join(names) + " is found" : cause, "); ",
                search.remedy, ", or give the library's path in ", search.variable);

  link_map *map = nullptr;
  file = dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void *>(&map)) == 0 ? printable(map->l_name)
                                                                         : search.what;
}

void *VendorLibrary::find(const char *symbol) const { return dlsym(handle, symbol); }

void *VendorLibrary::require(const char *symbol) const {
  if (void *address = find(symbol))
    return address;
  throw Error(CORBEL_ERROR_DEVICE, file, " lacks ", symbol, ", so it is too old or is no ",
              search.what, "; ", search.remedy, ", or give the library's path in ",
              search.variable);
}

} // namespace corbel::platform
