// What Corbel uses of the HIP runtime, beyond the part that CUDA shares.

#pragma once

#include "runtime/drivers/gpu/Library.h"

namespace corbel::runtime::hip {

using gpu::Status;

/// Where the fields that Corbel reads lie in a hipDeviceProp_t. The name is at its start.
struct PropertyLayout {
  static constexpr size_t textBytes = 256;

  /// The function that fills it in.
  const char *symbol;
  size_t size, totalGlobalMem, multiProcessorCount, integrated, gcnArchName;
};

/// ROCm 6 rearranged the struct, and gave the function a new symbol.
inline constexpr PropertyLayout rocm5Properties = {
    "hipGetDeviceProperties", 792, 256, 336, 652, 396};
inline constexpr PropertyLayout rocm6Properties = {
    "hipGetDevicePropertiesR0600", 1472, 288, 388, 396, 1160};

// X(member, symbol, parameters...). Each returns a Status.
// clang-format off
#define CORBEL_HIP_FUNCTIONS(X)                                                                    \
  X(getVersion, hipRuntimeGetVersion, int *)                                                       \
  X(getDevice, hipGetDevice, int *)                                                                \
  X(setDevice, hipSetDevice, int)                                                                  \
  X(loadModule, hipModuleLoadData, gpu::Module *, const void *)
// clang-format on

class Library final : public gpu::Library {
public:
  explicit Library(const platform::VendorLibrary &file)
      : gpu::Library(Vendor::HIP, file),
        layout(file.find(rocm6Properties.symbol) ? rocm6Properties : rocm5Properties) {
#define CORBEL_FIND(member, symbol, ...) file.require(member, #symbol);
    CORBEL_HIP_FUNCTIONS(CORBEL_FIND)
#undef CORBEL_FIND
    file.require(getErrorName, "hipGetErrorName");
    file.require(getProperties, layout.symbol);
  }

  std::string nameOf(Status status) const override { return getErrorName(status); }

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a declared name.
#define CORBEL_DECLARE(member, symbol, ...) Status (*member)(__VA_ARGS__) = nullptr;
  CORBEL_HIP_FUNCTIONS(CORBEL_DECLARE)
#undef CORBEL_DECLARE
  const char *(*getErrorName)(Status) = nullptr;
  Status (*getProperties)(void *, int) = nullptr;
  PropertyLayout layout;
};

} // namespace corbel::runtime::hip
