// What Corbel uses of CUDA's driver API, beyond the part that HIP shares.

#pragma once

#include "runtime/drivers/gpu/Library.h"

namespace corbel::runtime::cuda {

using gpu::Status;

using Context = struct OpaqueContext *;
using DeviceHandle = int;

enum class Attribute : int {
  Multiprocessors = 16,
  IsIntegrated = 18,
  Major = 75,
  Minor = 76,
  MaxSharedBytes = 97
};
enum class FunctionAttribute : int { MaxDynamicSharedBytes = 8 };
enum class JITOption : int { ErrorLog = 5, ErrorLogBytes = 6 };

inline constexpr Status stubLibrary{34}, driverMismatch{803};

// X(member, symbol, parameters...). Each returns a Status.
// clang-format off
#define CORBEL_CUDA_FUNCTIONS(X)                                                                   \
  X(getVersion, cuDriverGetVersion, int *)                                                         \
  X(getErrorName, cuGetErrorName, Status, const char **)                                           \
  X(getDevice, cuDeviceGet, DeviceHandle *, int)                                                   \
  X(getDeviceName, cuDeviceGetName, char *, int, DeviceHandle)                                     \
  X(getDeviceMemory, cuDeviceTotalMem_v2, size_t *, DeviceHandle)                                  \
  X(getAttribute, cuDeviceGetAttribute, int *, Attribute, DeviceHandle)                            \
  X(retainPrimaryContext, cuDevicePrimaryCtxRetain, Context *, DeviceHandle)                       \
  X(pushContext, cuCtxPushCurrent_v2, Context)                                                     \
  X(popContext, cuCtxPopCurrent_v2, Context *)                                                     \
  X(loadModule, cuModuleLoadDataEx, gpu::Module *, const void *, unsigned, JITOption *, void **)   \
  X(setFunctionAttribute, cuFuncSetAttribute, gpu::Function, FunctionAttribute, int)
// clang-format on

class Library final : public gpu::Library {
public:
  explicit Library(const platform::VendorLibrary &file) : gpu::Library(Vendor::CUDA, file) {
#define CORBEL_FIND(member, symbol, ...) file.require(member, #symbol);
    CORBEL_CUDA_FUNCTIONS(CORBEL_FIND)
#undef CORBEL_FIND
  }

  std::string nameOf(Status status) const override {
    const char *text = nullptr;
    if (getErrorName(status, &text) == Status::Success && text)
      return text;
    return "error " + std::to_string(static_cast<int>(status));
  }

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a declared name.
#define CORBEL_DECLARE(member, symbol, ...) Status (*member)(__VA_ARGS__) = nullptr;
  CORBEL_CUDA_FUNCTIONS(CORBEL_DECLARE)
#undef CORBEL_DECLARE
};

} // namespace corbel::runtime::cuda
