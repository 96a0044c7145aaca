// The list of drivers, and what they do unless they know better.

#include "runtime/drivers/Driver.h"

#include "runtime/drivers/cpu/CPUDriver.h"
#include "runtime/drivers/cuda/CUDADriver.h"
#include "runtime/drivers/hip/HIPDriver.h"
#include "runtime/drivers/npu/NPUDriver.h"
#include "runtime/drivers/opencl/OpenCLDriver.h"
#include "runtime/support/Error.h"

#include <charconv>
#include <cstdlib>
#include <map>

namespace corbel::runtime {

void Queue::setStream(void *) {
  throw Error(CORBEL_ERROR_ARGUMENT, "only a session on a cuda or hip device takes a stream");
}

std::string Device::remedy(const artifact::ArtifactFile &) const {
  return concat("compile the model with --target ", info().target);
}

std::unique_ptr<Allocation> Device::wrap(void *, uint64_t) const {
  throw Error(CORBEL_ERROR_ARGUMENT, info().name,
              " takes no pointers to its memory; use corbel_memory_allocate");
}

uint64_t requestedAllocationLimit(const char *variable) {
  const char *value = std::getenv(variable);
  if (!value || !*value)
    return UINT64_MAX;
  std::string_view text = value;
  uint64_t bytes = 0;
  auto [end, error] = std::from_chars(text.begin(), text.end(), bytes);
  if (error != std::errc() || end != text.end())
    throw Error(CORBEL_ERROR_ARGUMENT, variable, " is ", quote(text), ", not a number of bytes");
  return bytes;
}

const Discovery &Discovery::make(void (*fill)(Discovery &)) {
  auto discovery = std::make_unique<Discovery>();
  try {
    fill(*discovery);
    if (discovery->devices.empty())
      discovery->problem = "it has no device that Corbel can use";
  } catch (const Error &error) {
    discovery->problem = error.what();
  }
  return *discovery.release();
}

std::span<const Driver> drivers() {
  // Among devices of one kind this order decides, so a GPU's own driver comes before OpenCL.
  static constexpr std::array all = {
      Driver{"cpu", discoverCPU},
      Driver{"cuda", discoverCUDA},
      Driver{"hip", discoverHIP},
      Driver{"opencl", discoverOpenCL},
      Driver{npu::driverName, npu::discoverSimulator},
  };
  return all;
}

std::vector<const Device *> devices(std::span<const Driver> from) {
  std::multimap<DeviceKind, const Device *> byKind;
  for (const Driver &driver : from)
    for (const Device *device : driver.discover().devices)
      byKind.emplace(device->kind(), device);
  std::vector<const Device *> found;
  found.reserve(byKind.size());
  for (auto [kind, device] : byKind)
    found.push_back(device);
  return found;
}

} // namespace corbel::runtime
