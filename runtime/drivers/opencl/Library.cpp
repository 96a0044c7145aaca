// The OpenCL library, opened at run time.

#include "runtime/drivers/opencl/Library.h"

#include "runtime/support/Error.h"

#include <cstdlib>
#include <dlfcn.h>

namespace corbel::runtime::opencl {

static void *openLibrary() {
  const char *path = std::getenv("CORBEL_OPENCL_LIBRARY");
  if (!path || !*path) {
    // Oclgrind and tracers preload their own functions, which a handle to the loader would miss.
    if (dlsym(RTLD_DEFAULT, "clGetPlatformIDs"))
      return RTLD_DEFAULT;
    path = "libOpenCL.so.1";
  }
  if (void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL))
    return handle;
  throw Error(CORBEL_ERROR_DEVICE, "there is no OpenCL library (", printable(dlerror()),
              "); install one (on Debian, ocl-icd-libopencl1) with your device's OpenCL driver, "
              "or give its path in CORBEL_OPENCL_LIBRARY");
}

static Library findFunctions(void *handle) {
  auto find = [&](const char *name) {
    if (void *address = dlsym(handle, name))
      return address;
    throw Error(CORBEL_ERROR_DEVICE, "the OpenCL library lacks ", name,
                "; install one for OpenCL 1.2 or later, or give its path in CORBEL_OPENCL_LIBRARY");
  };
#define CORBEL_FIND(name) reinterpret_cast<decltype(Library::name)>(find(#name)),
  return {CORBEL_OPENCL_FUNCTIONS(CORBEL_FIND)};
#undef CORBEL_FIND
}

const Library &library() {
  static const Library functions = findFunctions(openLibrary());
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
