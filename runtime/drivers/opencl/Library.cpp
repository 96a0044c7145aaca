// The OpenCL library, opened at run time.

#include "runtime/drivers/opencl/Library.h"

#include "runtime/platform/VendorLibrary.h"
#include "runtime/support/Error.h"

namespace corbel::runtime::opencl {

static Library findFunctions() {
  constexpr const char *names[] = {"libOpenCL.so.1"};
  platform::VendorLibrary file({.what = "OpenCL library",
                                .variable = "CORBEL_OPENCL_LIBRARY",
                                .names = names,
                                .remedy = "install one for OpenCL 1.2 or later (on Debian, "
                                          "ocl-icd-libopencl1) with your device's OpenCL driver",
                                .preloaded = "clGetPlatformIDs"});
  Library functions;
#define CORBEL_FIND(name) file.require(functions.name, #name);
  CORBEL_OPENCL_FUNCTIONS(CORBEL_FIND)
#undef CORBEL_FIND
  return functions;
}

const Library &library() {
  static const Library functions = findFunctions();
  return functions;
}

void check(cl_int status, std::string_view action) {
  switch (status) {
  case CL_SUCCESS:
    return;
  case CL_OUT_OF_HOST_MEMORY:
    throw Error(CORBEL_ERROR_RESOURCES, "out of memory: OpenCL failed to ", action);
  // Drivers allocate at first use, so any command can be the one that finds the device full.
  case CL_MEM_OBJECT_ALLOCATION_FAILURE:
  case CL_OUT_OF_RESOURCES:
    throw Error(CORBEL_ERROR_RESOURCES, "out of device memory or resources: OpenCL failed to ",
                action, " (error ", status,
                "); close other programs on the device, or use smaller inputs or another device");
  default:
    throw Error(CORBEL_ERROR_DEVICE, "OpenCL failed to ", action, " (error ", status,
                "); update the device's driver, or use another of `corbel devices`");
  }
}

} // namespace corbel::runtime::opencl
