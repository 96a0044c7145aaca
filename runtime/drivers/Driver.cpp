// The list of drivers.

#include "runtime/drivers/Driver.h"

#include "runtime/drivers/cpu/CPUDriver.h"
#include "runtime/drivers/npu/NPUDriver.h"
#include "runtime/drivers/opencl/OpenCLDriver.h"

#include <map>

namespace corbel::runtime {

std::span<const Driver> drivers() {
  static constexpr std::array all = {Driver{"cpu", discoverCPU}, Driver{"opencl", discoverOpenCL},
                                     Driver{npu::driverName, npu::discoverSimulator}};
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
