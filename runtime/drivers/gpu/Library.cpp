// The part of CUDA's driver API that HIP repeats under other names, opened at run time.

#include "runtime/drivers/gpu/Library.h"

#include "runtime/support/Error.h"

namespace corbel::runtime::gpu {

Library::Library(Vendor vendor, const platform::VendorLibrary &file)
    : name(vendor == Vendor::CUDA ? "CUDA" : "HIP") {
#define CORBEL_FIND(member, cuda, hip, ...)                                                        \
  file.require(member, vendor == Vendor::CUDA ? #cuda : #hip);
  CORBEL_GPU_FUNCTIONS(CORBEL_FIND)
#undef CORBEL_FIND
}

void Library::check(Status status, std::string_view action) const {
  if (status == Status::Success)
    return;
  if (status == Status::OutOfMemory)
    throw Error(CORBEL_ERROR_RESOURCES, "out of memory: ", name, " failed to ", action,
                "; close other programs on the device, or use smaller inputs or another device");
  throw Error(CORBEL_ERROR_DEVICE, name, " failed to ", action, " (", nameOf(status),
              "); update the device's driver, or use another of `corbel devices`");
}

} // namespace corbel::runtime::gpu
