// The list of drivers.

#include "runtime/drivers/Driver.h"

#include "runtime/drivers/cpu/CPUDriver.h"

namespace corbel::runtime {

std::span<const Device *const> devices() {
  static const std::array all = {&cpuDevice()};
  return all;
}

} // namespace corbel::runtime
