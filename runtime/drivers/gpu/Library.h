// The part of CUDA's driver API that HIP repeats under other names, opened at run time.
// No vendor's header is needed: test/runtime/gpu compares these declarations with theirs.

#pragma once

#include "runtime/platform/VendorLibrary.h"

#include <cstdint>
#include <memory>
#include <string_view>

namespace corbel::runtime::gpu {

enum class Status : int { Success = 0, OutOfMemory = 2, NoDevice = 100, NotFound = 500 };
enum class StreamFlags : unsigned { NonBlocking = 1 };
enum class CaptureMode : int { ThreadLocal = 1 };
enum class PointerAttribute : int { BufferId = 7, DeviceOrdinal = 9 };

using DevicePointer = uint64_t;
using Event = struct OpaqueEvent *;
using Function = struct OpaqueFunction *;
using Graph = struct OpaqueGraph *;
using GraphExec = struct OpaqueGraphExec *;
using Module = struct OpaqueModule *;
using Stream = struct OpaqueStream *;

// X(member, CUDA's symbol, HIP's symbol, parameters...). Each returns a Status. CUDA still exports
// the names without _v2, but those take 32-bit pointers and sizes.
// clang-format off
#define CORBEL_GPU_FUNCTIONS(X)                                                                    \
  X(init, cuInit, hipInit, unsigned)                                                               \
  X(countDevices, cuDeviceGetCount, hipGetDeviceCount, int *)                                      \
  X(getMemoryInfo, cuMemGetInfo_v2, hipMemGetInfo, size_t *, size_t *)                             \
  X(allocate, cuMemAlloc_v2, hipMalloc, DevicePointer *, size_t)                                   \
  X(free, cuMemFree_v2, hipFree, DevicePointer)                                                    \
  X(allocatePinned, cuMemHostAlloc, hipHostMalloc, void **, size_t, unsigned)                      \
  X(freePinned, cuMemFreeHost, hipHostFree, void *)                                                \
  X(describePointer, cuPointerGetAttribute, hipPointerGetAttribute,                                \
    void *, PointerAttribute, DevicePointer)                                                       \
  X(upload, cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync, DevicePointer, const void *, size_t, Stream) \
  X(download, cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync, void *, DevicePointer, size_t, Stream)     \
  X(copy, cuMemcpyDtoDAsync_v2, hipMemcpyDtoDAsync, DevicePointer, DevicePointer, size_t, Stream)  \
  X(createStream, cuStreamCreate, hipStreamCreateWithFlags, Stream *, StreamFlags)                 \
  X(destroyStream, cuStreamDestroy_v2, hipStreamDestroy, Stream)                                   \
  X(synchronize, cuStreamSynchronize, hipStreamSynchronize, Stream)                                \
  X(beginCapture, cuStreamBeginCapture_v2, hipStreamBeginCapture, Stream, CaptureMode)             \
  X(endCapture, cuStreamEndCapture, hipStreamEndCapture, Stream, Graph *)                          \
  X(instantiate, cuGraphInstantiateWithFlags, hipGraphInstantiateWithFlags,                        \
    GraphExec *, Graph, unsigned long long)                                                        \
  X(launchGraph, cuGraphLaunch, hipGraphLaunch, GraphExec, Stream)                                 \
  X(destroyGraph, cuGraphDestroy, hipGraphDestroy, Graph)                                          \
  X(destroyGraphExec, cuGraphExecDestroy, hipGraphExecDestroy, GraphExec)                          \
  X(createEvent, cuEventCreate, hipEventCreateWithFlags, Event *, unsigned)                        \
  X(destroyEvent, cuEventDestroy_v2, hipEventDestroy, Event)                                       \
  X(recordEvent, cuEventRecord, hipEventRecord, Event, Stream)                                     \
  X(getElapsedTime, cuEventElapsedTime, hipEventElapsedTime, float *, Event, Event)                \
  X(getFunction, cuModuleGetFunction, hipModuleGetFunction, Function *, Module, const char *)      \
  X(unloadModule, cuModuleUnload, hipModuleUnload, Module)                                         \
  X(launch, cuLaunchKernel, hipModuleLaunchKernel, Function, unsigned, unsigned, unsigned,         \
    unsigned, unsigned, unsigned, unsigned, Stream, void **, void **)
// clang-format on

/// A vendor's library derives from this, and adds what is its own. It is never destroyed.
class Library {
public:
  enum class Vendor : uint8_t { CUDA, HIP };

  Library(Vendor vendor, const platform::VendorLibrary &file);
  virtual ~Library() = default;

  /// As in "CUDA_ERROR_OUT_OF_MEMORY".
  virtual std::string nameOf(Status status) const = 0;

  /// Throws unless the status is success. `action` completes "CUDA failed to ...".
  void check(Status status, std::string_view action) const;

  /// "CUDA" or "HIP".
  const char *name;

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a declared name.
#define CORBEL_DECLARE(member, cuda, hip, ...) Status (*member)(__VA_ARGS__) = nullptr;
  CORBEL_GPU_FUNCTIONS(CORBEL_DECLARE)
#undef CORBEL_DECLARE
};

} // namespace corbel::runtime::gpu
