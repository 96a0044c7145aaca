// The vendors' names for errors.

#include "test/emulator/api/Status.h"

namespace corbel::emulator {
namespace {

struct Names {
  Status status;
  const char *cuda, *hip;
};

using enum Status;

constexpr Names allNames[] = {
    {Success, "CUDA_SUCCESS", "hipSuccess"},
    {InvalidValue, "CUDA_ERROR_INVALID_VALUE", "hipErrorInvalidValue"},
    {OutOfMemory, "CUDA_ERROR_OUT_OF_MEMORY", "hipErrorOutOfMemory"},
    {NotInitialized, "CUDA_ERROR_NOT_INITIALIZED", "hipErrorNotInitialized"},
    {NoDevice, "CUDA_ERROR_NO_DEVICE", "hipErrorNoDevice"},
    {InvalidDevice, "CUDA_ERROR_INVALID_DEVICE", "hipErrorInvalidDevice"},
    {InvalidImage, "CUDA_ERROR_INVALID_IMAGE", "hipErrorInvalidImage"},
    {InvalidContext, "CUDA_ERROR_INVALID_CONTEXT", "hipErrorInvalidContext"},
    {NoBinaryForGPU, "CUDA_ERROR_NO_BINARY_FOR_GPU", "hipErrorNoBinaryForGpu"},
    {InvalidPTX, "CUDA_ERROR_INVALID_PTX", "hipErrorInvalidKernelFile"},
    {UnsupportedPTXVersion, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION", nullptr},
    {InvalidHandle, "CUDA_ERROR_INVALID_HANDLE", "hipErrorInvalidHandle"},
    {IllegalState, "CUDA_ERROR_ILLEGAL_STATE", "hipErrorIllegalState"},
    {NotFound, "CUDA_ERROR_NOT_FOUND", "hipErrorNotFound"},
    {NotReady, "CUDA_ERROR_NOT_READY", "hipErrorNotReady"},
    {LaunchFailed, "CUDA_ERROR_LAUNCH_FAILED", "hipErrorLaunchFailure"},
    {NotSupported, "CUDA_ERROR_NOT_SUPPORTED", "hipErrorNotSupported"},
    {CaptureUnsupported, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED",
     "hipErrorStreamCaptureUnsupported"},
    {CaptureInvalidated, "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED",
     "hipErrorStreamCaptureInvalidated"},
    {CaptureImplicit, "CUDA_ERROR_STREAM_CAPTURE_IMPLICIT", "hipErrorStreamCaptureImplicit"},
};

Names namesOf(Status status) {
  for (const Names &names : allNames)
    if (names.status == status)
      return names;
  return {status, nullptr, nullptr};
}

} // namespace

const char *cudaNameOf(Status status) { return namesOf(status).cuda; }
const char *hipNameOf(Status status) { return namesOf(status).hip; }

} // namespace corbel::emulator
