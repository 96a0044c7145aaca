// What the CUDA driver declares for itself is what the toolkit's cuda.h declares.

#include "runtime/drivers/cuda/Library.h"
#include "runtime/drivers/cuda/Versions.h"
#include "runtime/drivers/gpu/Collectives.h"
#include "test/runtime/gpu/Declarations.h"

#if __has_include(<cuda.h>)
#include <cuda.h>
#endif
#if __has_include(<nccl.h>)
#include <nccl.h>
#endif

namespace corbel::test {
namespace {

using namespace runtime;
using namespace runtime::gpu;
using namespace runtime::cuda;

TEST(CUDADeclarations, MatchNCCL) {
#ifndef NCCL_MAJOR
  GTEST_SKIP() << "nccl.h is not installed";
#else
#define CORBEL_CHECK_COLLECTIVE(member, symbol, ...) EXPECT_DECLARED(#symbol, symbol, __VA_ARGS__);
  CORBEL_COLLECTIVE_FUNCTIONS(CORBEL_CHECK_COLLECTIVE)
  EXPECT_SAME_VALUE(CollectiveType::Bytes, ncclInt8);
  EXPECT_SAME_VALUE(CollectiveType::Int32, ncclInt32);
  EXPECT_SAME_VALUE(CollectiveType::Float32, ncclFloat32);
  EXPECT_SAME_VALUE(CollectiveType::Float64, ncclFloat64);
  EXPECT_SAME_VALUE(Reduction::Sum, ncclSum);
#endif
}

TEST(CUDADeclarations, MatchTheToolkit) {
#ifndef CUDA_VERSION
  GTEST_SKIP() << "the CUDA Toolkit's cuda.h is not installed";
#else
  // The header renames a function whose old symbol has another ABI. cuEventElapsedTime_v2 has the
  // same, and only drivers for CUDA 12.8 and later have it.
#undef cuEventElapsedTime
#if CUDA_VERSION >= 13000
  [[maybe_unused]] decltype(cuEventElapsedTime_v2) cuEventElapsedTime;
#endif
#define CORBEL_CHECK(member, symbol, ...)                                                          \
  EXPECT_DECLARED(#symbol, symbol, __VA_ARGS__);                                                   \
  EXPECT_STREQ(#symbol, CORBEL_EXPANDED(symbol));
#define CORBEL_CHECK_SHARED(member, symbol, hip, ...)                                              \
  EXPECT_DECLARED(#symbol, symbol, __VA_ARGS__);                                                   \
  EXPECT_STREQ(#symbol, CORBEL_EXPANDED(symbol));
  CORBEL_CUDA_FUNCTIONS(CORBEL_CHECK)
  CORBEL_GPU_FUNCTIONS(CORBEL_CHECK_SHARED)

  EXPECT_SAME_VALUE(Status::Success, CUDA_SUCCESS);
  EXPECT_SAME_VALUE(Status::OutOfMemory, CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_SAME_VALUE(Status::NoDevice, CUDA_ERROR_NO_DEVICE);
  EXPECT_SAME_VALUE(Status::NotFound, CUDA_ERROR_NOT_FOUND);
  EXPECT_SAME_VALUE(stubLibrary, CUDA_ERROR_STUB_LIBRARY);
  EXPECT_SAME_VALUE(driverMismatch, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH);
  EXPECT_SAME_VALUE(StreamFlags::NonBlocking, CU_STREAM_NON_BLOCKING);
  EXPECT_SAME_VALUE(CaptureMode::ThreadLocal, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  EXPECT_SAME_VALUE(PointerAttribute::BufferId, CU_POINTER_ATTRIBUTE_BUFFER_ID);
  EXPECT_SAME_VALUE(PointerAttribute::DeviceOrdinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
  EXPECT_SAME_VALUE(Attribute::Multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  EXPECT_SAME_VALUE(Attribute::IsIntegrated, CU_DEVICE_ATTRIBUTE_INTEGRATED);
  EXPECT_SAME_VALUE(Attribute::Major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  EXPECT_SAME_VALUE(Attribute::Minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  EXPECT_SAME_VALUE(Attribute::MaxSharedBytes,
                    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  EXPECT_SAME_VALUE(FunctionAttribute::MaxDynamicSharedBytes,
                    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  EXPECT_SAME_VALUE(JITOption::ErrorLog, CU_JIT_ERROR_LOG_BUFFER);
  EXPECT_SAME_VALUE(JITOption::ErrorLogBytes, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
#endif
}

TEST(CUDAVersions, FollowThePTXReleases) {
  auto needed = [](const std::string &version) {
    return formatRequirement(
        versionForPTX("// A comment\n\n.version " + version + "\n").value_or(0));
  };
  EXPECT_EQ(needed("7.1"), "CUDA 11.1");
  EXPECT_EQ(needed("7.8"), "CUDA 11.8 (driver 520)");
  EXPECT_EQ(needed("8.5"), "CUDA 12.5 (driver 555)");
  EXPECT_EQ(needed("8.7"), "CUDA 12.8 (driver 570)");
  EXPECT_EQ(needed("9.0"), "CUDA 13.0 (driver 580)");
  for (const char *text : {"", ".version ", ".version 8", ".version 8.", ".version 99999999999.0"})
    EXPECT_FALSE(versionForPTX(text)) << text;
}

TEST(CUDAVersions, MatchChipsWithTargets) {
  EXPECT_EQ(parseTarget("sm_120"), 120);
  for (const char *target : {"", "sm_", "sm_90a", "sm_-1", "gfx942"})
    EXPECT_FALSE(parseTarget(target)) << target;
  EXPECT_EQ(bestTarget(87), 86);
  EXPECT_EQ(bestTarget(110), 100);
  EXPECT_EQ(bestTarget(121), 120);
  EXPECT_FALSE(bestTarget(70));
  EXPECT_TRUE(runsCubin(89, 80));
  EXPECT_FALSE(runsCubin(80, 86));
  EXPECT_FALSE(runsCubin(90, 89));
}

} // namespace
} // namespace corbel::test
