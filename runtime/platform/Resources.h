// How much of the machine this process may use.

#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace corbel::platform {

/// The CPUs in the affinity mask, or the cgroup's quota if that is less. At least 1.
unsigned availableCPUs();

/// Physical memory, or the cgroup's limit if that is less. Read once.
uint64_t memoryLimit();

/// The tightest limits of the process's cgroups and their ancestors, in version 1 and 2.
struct CgroupLimits {
  /// Rounded up.
  std::optional<uint64_t> cpus;
  std::optional<uint64_t> memoryBytes;
};

/// `processDirectory` holds the files `cgroup` and `mountinfo`.
CgroupLimits readCgroupLimits(const std::string &processDirectory = "/proc/self");

} // namespace corbel::platform
