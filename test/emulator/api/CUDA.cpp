// The stand-in libcuda: the part of the driver API that Corbel and its tests call.

#include "test/emulator/api/Device.h"

#include <cstdio>

using namespace corbel::emulator;
using Direction = Device::Direction;

namespace {

Version cudaVersion() { return Version::parse(setting("CUDA", "13.0")); }

/// The first release of CUDA that knew the chip.
Version firstVersionFor(const Chip &chip) {
  if (chip.generation >= 100)
    return {12, 8};
  if (chip.generation >= 89)
    return {11, 8};
  if (chip.generation >= 80)
    return {11, chip.generation > 80};
  return {10, 0};
}

/// Null until cuInit succeeds. A device's primary context is the device itself.
std::deque<Device> *devices = nullptr;
std::map<Device *, unsigned> &retained = *new std::map<Device *, unsigned>;

/// Plain data, so that it outlives the thread's and the process's destructors.
thread_local struct {
  Device *contexts[64];
  unsigned depth;
} stack;

template <typename Body> Status afterInit(const char *function, Body body) {
  return serve(function, [&] {
    require(devices, Status::NotInitialized, "cuInit has not succeeded");
    body();
  });
}

template <typename Body> Status onDevice(const char *function, int ordinal, Body body) {
  return afterInit(function, [&] {
    require(ordinal >= 0 && static_cast<size_t>(ordinal) < devices->size(), Status::InvalidDevice);
    body((*devices)[ordinal]);
  });
}

template <typename Body> Status inContext(const char *function, Body body) {
  return afterInit(function, [&] {
    require(stack.depth > 0 && retained[stack.contexts[stack.depth - 1]], Status::InvalidContext,
            "no context is current on this thread");
    body(*stack.contexts[stack.depth - 1]);
  });
}

int attributeOf(const Device &device, int attribute) {
  enum { WarpSize = 10, Processors = 16, Integrated = 18, Major = 75, Minor = 76, OptIn = 97 };
  switch (attribute) {
  case WarpSize:
    return device.chip.waveSize;
  case Processors:
    return Device::processors;
  case Integrated:
    return 0;
  case Major:
    return device.chip.generation / 10;
  case Minor:
    return device.chip.generation % 10;
  case OptIn:
    return device.chip.sharedBytes;
  default:
    throw Refusal{Status::NotSupported, concat("the emulator lacks attribute ", attribute)};
  }
}

uint64_t addressOf(const void *pointer) { return reinterpret_cast<uint64_t>(pointer); }

} // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
extern "C" {

Status cuInit(unsigned flags) {
  return serve(__func__, [&] {
    require(flags == 0, Status::InvalidValue, "the flags must be 0");
    if (devices)
      return;
    auto found = Device::list(
        Vendor::NVIDIA, [](const Chip &chip) { return firstVersionFor(chip) <= cudaVersion(); });
    require(!found.empty(), Status::NoDevice);
    devices = new std::deque<Device>(std::move(found));
  });
}

Status cuDriverGetVersion(int *version) {
  return serve(__func__, [&] { *version = cudaVersion().major * 1000 + cudaVersion().minor * 10; });
}

Status cuGetErrorName(Status status, const char **name) {
  return serve(__func__, [&] {
    *name = cudaNameOf(status);
    require(*name, Status::InvalidValue);
  });
}

Status cuDeviceGetCount(int *count) {
  return afterInit(__func__, [&] { *count = devices->size(); });
}

Status cuDeviceGet(int *handle, int ordinal) {
  return onDevice(__func__, ordinal, [&](Device &) { *handle = ordinal; });
}

Status cuDeviceGetName(char *name, int size, int ordinal) {
  return onDevice(__func__, ordinal,
                  [&](Device &d) { std::snprintf(name, size, "%s", d.getName().c_str()); });
}

Status cuDeviceTotalMem_v2(size_t *bytes, int ordinal) {
  return onDevice(__func__, ordinal, [&](Device &d) { *bytes = d.totalBytes; });
}

Status cuDeviceGetAttribute(int *value, int attribute, int ordinal) {
  return onDevice(__func__, ordinal, [&](Device &d) { *value = attributeOf(d, attribute); });
}

Status cuDevicePrimaryCtxRetain(Device **context, int ordinal) {
  return onDevice(__func__, ordinal, [&](Device &d) { ++retained[*context = &d]; });
}

Status cuDevicePrimaryCtxRelease_v2(int ordinal) {
  return onDevice(__func__, ordinal, [&](Device &d) {
    require(retained[&d], Status::InvalidContext, "the context is not retained");
    --retained[&d];
  });
}

Status cuCtxPushCurrent_v2(Device *context) {
  return afterInit(__func__, [&] {
    require(retained[context], Status::InvalidContext, "not a retained context");
    require(stack.depth < std::size(stack.contexts), Status::InvalidValue, "too many pushes");
    stack.contexts[stack.depth++] = context;
  });
}

Status cuCtxPopCurrent_v2(Device **context) {
  return inContext(__func__, [&](Device &d) {
    --stack.depth;
    if (context)
      *context = &d;
  });
}

Status cuCtxGetCurrent(Device **context) {
  return afterInit(__func__,
                   [&] { *context = stack.depth ? stack.contexts[stack.depth - 1] : nullptr; });
}

Status cuCtxSynchronize() {
  return inContext(__func__, [&](Device &d) { d.synchronize(); });
}

Status cuMemGetInfo_v2(size_t *free, size_t *total) {
  return inContext(__func__, [&](Device &d) {
    *free = d.getFreeBytes();
    *total = d.totalBytes;
  });
}

Status cuMemAlloc_v2(uint64_t *address, size_t size) {
  return inContext(__func__, [&](Device &d) { *address = d.allocate(size); });
}

Status cuMemFree_v2(uint64_t address) {
  return inContext(__func__, [&](Device &d) { d.free(address); });
}

Status cuMemHostAlloc(void **bytes, size_t size, unsigned flags) {
  return inContext(__func__, [&](Device &d) { *bytes = d.allocatePinned(size); });
}

Status cuMemFreeHost(void *bytes) {
  return inContext(__func__, [&](Device &d) { d.freePinned(bytes); });
}

Status cuPointerGetAttribute(void *value, PointerAttribute attribute, uint64_t address) {
  return afterInit(__func__, [&] {
    uint64_t found = getPointerAttribute(attribute, address);
    if (attribute == PointerAttribute::BufferId)
      *static_cast<uint64_t *>(value) = found;
    else
      *static_cast<int *>(value) = found;
  });
}

Status cuMemcpyHtoDAsync_v2(uint64_t to, const void *from, size_t size, void *stream) {
  return inContext(
      __func__, [&](Device &d) { d.copy(Direction::ToDevice, to, addressOf(from), size, stream); });
}

Status cuMemcpyDtoHAsync_v2(void *to, uint64_t from, size_t size, void *stream) {
  return inContext(
      __func__, [&](Device &d) { d.copy(Direction::ToHost, addressOf(to), from, size, stream); });
}

Status cuMemcpyDtoDAsync_v2(uint64_t to, uint64_t from, size_t size, void *stream) {
  return inContext(__func__,
                   [&](Device &d) { d.copy(Direction::OnDevice, to, from, size, stream); });
}

Status cuStreamCreate(void **stream, unsigned flags) {
  return inContext(__func__, [&](Device &d) { *stream = d.createStream(flags); });
}

Status cuStreamDestroy_v2(void *stream) {
  return inContext(__func__, [&](Device &d) { d.destroyStream(stream); });
}

Status cuStreamSynchronize(void *stream) {
  return inContext(__func__, [&](Device &d) { d.synchronizeStream(stream); });
}

Status cuEventCreate(void **event, unsigned flags) {
  return inContext(__func__, [&](Device &d) { *event = d.createEvent(flags); });
}

Status cuEventDestroy_v2(void *event) {
  return inContext(__func__, [&](Device &d) { d.destroyEvent(event); });
}

Status cuEventRecord(void *event, void *stream) {
  return inContext(__func__, [&](Device &d) { d.recordEvent(event, stream); });
}

Status cuEventSynchronize(void *event) {
  return inContext(__func__, [&](Device &d) { d.synchronizeEvent(event); });
}

Status cuEventElapsedTime(float *milliseconds, void *start, void *end) {
  return inContext(__func__, [&](Device &d) { *milliseconds = d.timeBetween(start, end); });
}

Status cuStreamBeginCapture_v2(void *stream, Device::CaptureMode mode) {
  return inContext(__func__, [&](Device &d) { d.beginCapture(stream, mode); });
}

Status cuStreamEndCapture(void *stream, void **graph) {
  *graph = nullptr;
  return inContext(__func__, [&](Device &d) { *graph = d.endCapture(stream); });
}

Status cuGraphDestroy(void *graph) {
  return inContext(__func__, [&](Device &d) { d.destroyGraph(graph); });
}

Status cuGraphInstantiateWithFlags(void **executable, void *graph, uint64_t flags) {
  return inContext(__func__, [&](Device &d) { *executable = d.instantiate(graph); });
}

Status cuGraphExecDestroy(void *executable) {
  return inContext(__func__, [&](Device &d) { d.destroyExecutable(executable); });
}

Status cuGraphLaunch(void *executable, void *stream) {
  return inContext(__func__, [&](Device &d) { d.launchGraph(executable, stream); });
}

Status cuModuleLoadDataEx(void **module, const void *image, unsigned optionCount, int *options,
                          void **values) {
  return inContext(__func__, [&](Device &d) {
    *module = d.loadModule(Image::readCUDA(image, d.chip, cudaVersion()));
  });
}

Status cuModuleUnload(void *module) {
  return inContext(__func__, [&](Device &d) { d.unloadModule(module); });
}

Status cuModuleGetFunction(void **function, void *module, const char *name) {
  return inContext(__func__, [&](Device &d) { *function = d.getFunction(module, name); });
}

Status cuFuncSetAttribute(void *function, int attribute, int value) {
  return inContext(__func__, [&](Device &d) {
    constexpr int maxDynamicSharedBytes = 8;
    require(attribute == maxDynamicSharedBytes, Status::NotSupported,
            "the emulator lacks attribute ", attribute);
    d.allowSharedBytes(function, value);
  });
}

Status cuLaunchKernel(void *function, unsigned gridX, unsigned gridY, unsigned gridZ,
                      unsigned blockX, unsigned blockY, unsigned blockZ, unsigned sharedBytes,
                      void *stream, void **arguments, void **extra) {
  return inContext(__func__, [&](Device &d) {
    require(!extra, Status::NotSupported, "the emulator takes kernelParams, and not extra");
    d.launch(function, {gridX, gridY, gridZ}, {blockX, blockY, blockZ}, sharedBytes, stream,
             arguments);
  });
}

// The real library still exports the names of its first ABI, which had 32-bit sizes, and they fail
// in a primary context.
#define OLD_ABI(name)                                                                              \
  Status name() {                                                                                  \
    return serve(__func__,                                                                         \
                 [] { throw Refusal{Status::InvalidContext, "the old ABI; call " #name "_v2"}; }); \
  }

OLD_ABI(cuCtxPopCurrent)
OLD_ABI(cuCtxPushCurrent)
OLD_ABI(cuDeviceTotalMem)
OLD_ABI(cuMemAlloc)
OLD_ABI(cuMemFree)
OLD_ABI(cuMemGetInfo)
OLD_ABI(cuMemcpyDtoDAsync)
OLD_ABI(cuMemcpyDtoHAsync)
OLD_ABI(cuMemcpyHtoDAsync)
OLD_ABI(cuStreamBeginCapture)

} // extern "C"
// NOLINTEND(readability-identifier-naming)
