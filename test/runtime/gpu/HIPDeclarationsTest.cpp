// What the HIP driver declares for itself is what HIP's headers declare and its library exports.

#include "runtime/drivers/hip/Library.h"
#include "test/runtime/Fixtures.h"
#include "test/runtime/gpu/Declarations.h"

#include <nlohmann/json.hpp>

#if __has_include(<hip/hip_runtime_api.h>)
// NOLINTBEGIN(*reserved-*identifier): the header's own switches.
#define __HIP_PLATFORM_AMD__
#define __HIP_DISABLE_CPP_FUNCTIONS__
// NOLINTEND(*reserved-*identifier)
#include <hip/hip_runtime_api.h>
#endif

namespace corbel::test {
namespace {

using namespace runtime;
using namespace runtime::gpu;
using namespace runtime::hip;

using HIPDeclarations = TestWithFiles;

TEST_F(HIPDeclarations, MatchTheHeaders) {
#ifndef HIP_VERSION
  GTEST_SKIP() << "HIP's headers are not installed";
#else
#define CORBEL_CHECK(member, symbol, ...)                                                          \
  EXPECT_DECLARED(#symbol, symbol, __VA_ARGS__);                                                   \
  EXPECT_STREQ(#symbol, CORBEL_EXPANDED(symbol));
#define CORBEL_CHECK_SHARED(member, cuda, symbol, ...)                                             \
  EXPECT_DECLARED(#symbol, symbol, __VA_ARGS__);                                                   \
  EXPECT_STREQ(#symbol, CORBEL_EXPANDED(symbol));
  CORBEL_HIP_FUNCTIONS(CORBEL_CHECK)
  CORBEL_GPU_FUNCTIONS(CORBEL_CHECK_SHARED)
  using Library = runtime::hip::Library;
  EXPECT_EQ(signatureOf(decltype(Library::getErrorName)()),
            signatureOf(decltype (&hipGetErrorName)()));
  EXPECT_EQ(signatureOf(decltype(Library::getProperties)()),
            signatureOf(decltype (&hipGetDeviceProperties)()));

  EXPECT_SAME_VALUE(Status::Success, hipSuccess);
  EXPECT_SAME_VALUE(Status::OutOfMemory, hipErrorOutOfMemory);
  EXPECT_SAME_VALUE(Status::NoDevice, hipErrorNoDevice);
  EXPECT_SAME_VALUE(Status::NotFound, hipErrorNotFound);
  EXPECT_SAME_VALUE(StreamFlags::NonBlocking, hipStreamNonBlocking);
  EXPECT_SAME_VALUE(CaptureMode::ThreadLocal, hipStreamCaptureModeThreadLocal);
  EXPECT_SAME_VALUE(PointerAttribute::BufferId, HIP_POINTER_ATTRIBUTE_BUFFER_ID);
  EXPECT_SAME_VALUE(PointerAttribute::DeviceOrdinal, HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL);

  const PropertyLayout &layout = HIP_VERSION_MAJOR >= 6 ? rocm6Properties : rocm5Properties;
  EXPECT_EQ(layout.size, sizeof(hipDeviceProp_t));
  EXPECT_EQ(0U, offsetof(hipDeviceProp_t, name));
  EXPECT_EQ(layout.totalGlobalMem, offsetof(hipDeviceProp_t, totalGlobalMem));
  EXPECT_EQ(layout.multiProcessorCount, offsetof(hipDeviceProp_t, multiProcessorCount));
  EXPECT_EQ(layout.integrated, offsetof(hipDeviceProp_t, integrated));
  EXPECT_EQ(layout.gcnArchName, offsetof(hipDeviceProp_t, gcnArchName));
  EXPECT_EQ(PropertyLayout::textBytes, sizeof(hipDeviceProp_t::name));
  EXPECT_EQ(PropertyLayout::textBytes, sizeof(hipDeviceProp_t::gcnArchName));
#endif
}

/// The driver asks for devices only once it has found every symbol.
TEST_F(HIPDeclarations, ResolveInTheRealLibraryWhichFindsNoDevice) {
#ifndef HIP_VERSION
  GTEST_SKIP() << "HIP is not installed";
#else
  Outcome outcome = execute({"env", "-u", "CORBEL_HIP_LIBRARY", "-u", "LD_LIBRARY_PATH",
                             "ROCR_VISIBLE_DEVICES=", CORBEL_COMMAND, "devices", "--json"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  nlohmann::json report = nlohmann::json::parse(outcome.out);
  auto textOf = [&](const char *list, const char *key) {
    for (const nlohmann::json &entry : report[list])
      if (entry["driver"] == "hip")
        return entry[key].get<std::string>();
    return std::string();
  };
  EXPECT_THAT(textOf("drivers", "library"), HasSubstr("/libamdhip64.so"));
  EXPECT_EQ(textOf("drivers", "version"),
            runtime::concat("ROCm ", HIP_VERSION_MAJOR, ".", HIP_VERSION_MINOR));
  EXPECT_THAT(textOf("unavailable", "reason"), testing::StartsWith("HIP finds no device: "));
#endif
}

} // namespace
} // namespace corbel::test
