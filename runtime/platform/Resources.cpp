// How much of the machine this process may use.

#include "runtime/platform/Resources.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <sched.h>
#include <sstream>
#include <unistd.h>
#include <vector>

namespace corbel::platform {

static std::vector<std::string> split(std::istream &&stream, char separator) {
  std::vector<std::string> fields;
  for (std::string field; std::getline(stream, field, separator);)
    fields.push_back(field);
  return fields;
}

/// The positive numbers that a file starts with. "max" and -1, which mean no limit, end them.
static std::vector<uint64_t> readNumbers(const std::string &path) {
  std::vector<uint64_t> numbers;
  std::ifstream file(path);
  for (int64_t number = 0; file >> number && number > 0;)
    numbers.push_back(number);
  return numbers;
}

static void tighten(std::optional<uint64_t> &limit, uint64_t value) {
  limit = std::min(limit.value_or(value), value);
}

static void applyGroup(const std::string &directory, CgroupLimits &limits) {
  std::vector<uint64_t> quotaAndPeriod;
  for (const char *name : {"/cpu.max", "/cpu.cfs_quota_us", "/cpu.cfs_period_us"})
    for (uint64_t number : readNumbers(directory + name))
      quotaAndPeriod.push_back(number);
  if (quotaAndPeriod.size() == 2)
    tighten(limits.cpus, (quotaAndPeriod[0] + quotaAndPeriod[1] - 1) / quotaAndPeriod[1]);

  for (const char *name : {"/memory.max", "/memory.limit_in_bytes"})
    for (uint64_t bytes : readNumbers(directory + name))
      tighten(limits.memoryBytes, bytes);
}

/// Applies `group` and its ancestors, as far as a mount of the subtree `root` shows them.
static void applyHierarchy(const std::string &mountPoint, const std::string &root,
                           std::string group, CgroupLimits &limits) {
  if (root != "/")
    group = (group + "/").starts_with(root + "/") ? group.substr(root.size()) : "";
  for (; group.starts_with('/'); group.erase(group.rfind('/')))
    applyGroup(mountPoint + group, limits);
  applyGroup(mountPoint, limits);
}

CgroupLimits readCgroupLimits(const std::string &processDirectory) {
  CgroupLimits limits;
  auto memberships = split(std::ifstream(processDirectory + "/cgroup"), '\n');
  for (const std::string &line : split(std::ifstream(processDirectory + "/mountinfo"), '\n')) {
    // ID PARENT DEVICE ROOT MOUNT-POINT OPTIONS [TAG...] - TYPE SOURCE CONTROLLERS
    auto mount = split(std::istringstream(line), ' ');
    if (mount.size() < 10)
      continue;
    const std::string &type = mount[mount.size() - 3];
    for (const std::string &membership : memberships) {
      // ID:CONTROLLERS:GROUP, with no controllers in version 2.
      size_t first = membership.find(':');
      size_t second = membership.find(':', first + 1);
      if (second == std::string::npos)
        continue;
      std::string controllers = membership.substr(first + 1, second - first - 1);
      bool matches =
          controllers.empty()
              ? type == "cgroup2"
              : type == "cgroup" &&
                    ("," + mount.back() + ",").find("," + controllers + ",") != std::string::npos;
      if (matches)
        applyHierarchy(mount[4], mount[3], membership.substr(second + 1), limits);
    }
  }
  return limits;
}

unsigned availableCPUs() {
  std::array<cpu_set_t, 8> mask{}; // Linux supports 8192 CPUs, and one set holds 1024.
  uint64_t count = sched_getaffinity(0, sizeof(mask), mask.data()) == 0
                       ? CPU_COUNT_S(sizeof(mask), mask.data())
                       : 1;
  return std::min(count, readCgroupLimits().cpus.value_or(count));
}

uint64_t memoryLimit() {
  static const uint64_t limit = [] {
    uint64_t physical = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    return std::min(physical, readCgroupLimits().memoryBytes.value_or(physical));
  }();
  return limit;
}

} // namespace corbel::platform
