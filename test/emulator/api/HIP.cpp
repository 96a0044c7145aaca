// The stand-in libamdhip64, which is built once for each ROCM_GENERATION.

#include "test/emulator/api/Device.h"

#include <cstring>

using namespace corbel::emulator;
using Direction = Device::Direction;

namespace {

Version rocmVersion() {
  constexpr unsigned lastMinor = ROCM_GENERATION == 5 ? 7 : ROCM_GENERATION == 6 ? 4 : 0;
  Version version = Version::parse(setting("ROCM", Version{ROCM_GENERATION, lastMinor}.str()));
  if (version.major != ROCM_GENERATION)
    throw Fault("CORBEL_EMULATOR_ROCM is ", version.str(), ", but libamdhip64.so.", ROCM_GENERATION,
                " was opened");
  return version;
}

/// A release of ROCm passes over chips that are newer than it is.
bool isKnown(const Chip &chip) {
  if (chip.has("gfx950-insts"))
    return ROCM_GENERATION >= 7;
  return ROCM_GENERATION >= 6 || !(chip.generation >= 12 || chip.has("gfx940-insts"));
}

/// HIP initialises itself at the first call.
std::deque<Device> &devices() {
  static auto *all = new std::deque<Device>(Device::list(Vendor::AMD, isKnown));
  require(!all->empty(), Status::NoDevice);
  return *all;
}

Device &deviceAt(int ordinal) {
  require(ordinal >= 0 && static_cast<size_t>(ordinal) < devices().size(), Status::InvalidDevice);
  return devices()[ordinal];
}

thread_local int current = 0;

template <typename Body> Status onCurrent(const char *function, Body body) {
  return serve(function, [&] { body(deviceAt(current)); });
}

/// The size of one of the two structures of properties, and the offsets of its fields.
struct PropertiesLayout {
  size_t size, totalGlobalMem, warpSize, multiProcessorCount, gcnArchName;
};

void describe(const Device &device, const PropertiesLayout &layout, char *properties) {
  auto set = [&](size_t offset, auto value) {
    std::memcpy(properties + offset, &value, sizeof value);
  };
  std::memset(properties, 0, layout.size);
  device.getName().copy(properties, 255);
  targetIdOf(device.chip).copy(properties + layout.gcnArchName, 255);
  set(layout.totalGlobalMem, device.totalBytes);
  set(layout.warpSize, device.chip.waveSize);
  set(layout.multiProcessorCount, Device::processors);
}

} // namespace

extern "C" {

Status hipInit(unsigned flags) {
  return serve(__func__, [&] {
    require(flags == 0, Status::InvalidValue, "the flags must be 0");
    devices();
  });
}

Status hipRuntimeGetVersion(int *version) {
  return serve(__func__, [&] {
    *version = rocmVersion().major * 10'000'000 + rocmVersion().minor * 100'000;
  });
}

const char *hipGetErrorName(Status status) {
  return hipNameOf(status) ? hipNameOf(status) : "hipErrorUnknown";
}

Status hipGetDeviceCount(int *count) {
  *count = 0;
  return serve(__func__, [&] { *count = devices().size(); });
}

Status hipGetDevice(int *ordinal) {
  return onCurrent(__func__, [&](Device &d) { *ordinal = d.ordinal; });
}

Status hipSetDevice(int ordinal) {
  return serve(__func__, [&] { current = deviceAt(ordinal).ordinal; });
}

/// Keeps ROCm 5's layout in every generation.
Status hipGetDeviceProperties(char *properties, int ordinal) {
  return serve(__func__,
               [&] { describe(deviceAt(ordinal), {792, 256, 276, 336, 396}, properties); });
}

#if ROCM_GENERATION >= 6
Status hipGetDevicePropertiesR0600(char *properties, int ordinal) {
  return serve(__func__,
               [&] { describe(deviceAt(ordinal), {1472, 288, 308, 388, 1160}, properties); });
}
#endif

Status hipDeviceSynchronize() {
  return onCurrent(__func__, [&](Device &d) { d.synchronize(); });
}

Status hipMemGetInfo(size_t *free, size_t *total) {
  return onCurrent(__func__, [&](Device &d) {
    *free = d.getFreeBytes();
    *total = d.totalBytes;
  });
}

Status hipMalloc(uint64_t *address, size_t size) {
  return onCurrent(__func__, [&](Device &d) { *address = size ? d.allocate(size) : 0; });
}

Status hipFree(uint64_t address) {
  return onCurrent(__func__, [&](Device &d) { d.free(address); });
}

Status hipHostMalloc(void **bytes, size_t size, unsigned flags) {
  return onCurrent(__func__, [&](Device &d) { *bytes = size ? d.allocatePinned(size) : nullptr; });
}

Status hipHostFree(void *bytes) {
  return onCurrent(__func__, [&](Device &d) { d.freePinned(bytes); });
}

/// Unlike CUDA's, a buffer's id has 32 bits.
Status hipPointerGetAttribute(uint32_t *value, PointerAttribute attribute, uint64_t address) {
  return serve(__func__, [&] { *value = getPointerAttribute(attribute, address); });
}

Status hipMemcpyHtoDAsync(uint64_t to, uint64_t from, size_t size, void *stream) {
  return onCurrent(__func__,
                   [&](Device &d) { d.copy(Direction::ToDevice, to, from, size, stream); });
}

Status hipMemcpyDtoHAsync(uint64_t to, uint64_t from, size_t size, void *stream) {
  return onCurrent(__func__, [&](Device &d) { d.copy(Direction::ToHost, to, from, size, stream); });
}

Status hipMemcpyDtoDAsync(uint64_t to, uint64_t from, size_t size, void *stream) {
  return onCurrent(__func__,
                   [&](Device &d) { d.copy(Direction::OnDevice, to, from, size, stream); });
}

Status hipStreamCreateWithFlags(void **stream, unsigned flags) {
  return onCurrent(__func__, [&](Device &d) { *stream = d.createStream(flags); });
}

Status hipStreamDestroy(void *stream) {
  return onCurrent(__func__, [&](Device &d) { d.destroyStream(stream); });
}

Status hipStreamSynchronize(void *stream) {
  return onCurrent(__func__, [&](Device &d) { d.synchronizeStream(stream); });
}

Status hipEventCreateWithFlags(void **event, unsigned flags) {
  return onCurrent(__func__, [&](Device &d) { *event = d.createEvent(flags); });
}

Status hipEventDestroy(void *event) {
  return onCurrent(__func__, [&](Device &d) { d.destroyEvent(event); });
}

Status hipEventRecord(void *event, void *stream) {
  return onCurrent(__func__, [&](Device &d) { d.recordEvent(event, stream); });
}

Status hipEventSynchronize(void *event) {
  return onCurrent(__func__, [&](Device &d) { d.synchronizeEvent(event); });
}

Status hipEventElapsedTime(float *milliseconds, void *start, void *end) {
  return onCurrent(__func__, [&](Device &d) { *milliseconds = d.timeBetween(start, end); });
}

Status hipStreamBeginCapture(void *stream, Device::CaptureMode mode) {
  return onCurrent(__func__, [&](Device &d) { d.beginCapture(stream, mode); });
}

Status hipStreamEndCapture(void *stream, void **graph) {
  *graph = nullptr;
  return onCurrent(__func__, [&](Device &d) { *graph = d.endCapture(stream); });
}

Status hipGraphDestroy(void *graph) {
  return onCurrent(__func__, [&](Device &d) { d.destroyGraph(graph); });
}

Status hipGraphInstantiateWithFlags(void **executable, void *graph, uint64_t flags) {
  return onCurrent(__func__, [&](Device &d) { *executable = d.instantiate(graph); });
}

Status hipGraphExecDestroy(void *executable) {
  return onCurrent(__func__, [&](Device &d) { d.destroyExecutable(executable); });
}

Status hipGraphLaunch(void *executable, void *stream) {
  return onCurrent(__func__, [&](Device &d) { d.launchGraph(executable, stream); });
}

Status hipModuleLoadData(void **module, const void *image) {
  return onCurrent(__func__, [&](Device &d) {
    *module = d.loadModule(Image::readHIP(image, d.chip, rocmVersion()));
  });
}

Status hipModuleUnload(void *module) {
  return onCurrent(__func__, [&](Device &d) { d.unloadModule(module); });
}

Status hipModuleGetFunction(void **function, void *module, const char *name) {
  return onCurrent(__func__, [&](Device &d) { *function = d.getFunction(module, name); });
}

Status hipModuleLaunchKernel(void *function, unsigned gridX, unsigned gridY, unsigned gridZ,
                             unsigned blockX, unsigned blockY, unsigned blockZ,
                             unsigned sharedBytes, void *stream, void **arguments, void **extra) {
  return onCurrent(__func__, [&](Device &d) {
    require(!extra, Status::NotSupported, "the emulator takes kernelParams, and not extra");
    d.launch(function, {gridX, gridY, gridZ}, {blockX, blockY, blockZ}, sharedBytes, stream,
             arguments, /*bypassesCapture=*/rocmVersion() < Version{5, 3});
  });
}

} // extern "C"
