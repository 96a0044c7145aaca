// What all stand-in libraries in a process share: settings, memory, counters and one lock.

#pragma once

#include "test/emulator/api/Status.h"
#include "test/emulator/engine/Kernel.h"

#include "llvm/ADT/STLFunctionalExtras.h"

#include <compare>
#include <map>

namespace corbel::emulator {

struct Version {
  unsigned major = 0, minor = 0;

  /// Reads the MAJOR.MINOR that the text starts with.
  static Version parse(std::string_view text);
  std::string str() const { return concat(major, ".", minor); }
  auto operator<=>(const Version &) const = default;
};

/// The environment variable CORBEL_EMULATOR_`name`, or `otherwise` if that is unset or empty.
std::string setting(const std::string &name, const std::string &otherwise = "");

/// Written as JSON when the process ends, to the file that CORBEL_EMULATOR_COUNTERS names.
struct Counters {
  struct OfKernel {
    uint64_t runs = 0;
    Traffic traffic;
  };

  /// By the API's name of the function.
  std::map<std::string, uint64_t, std::less<>> calls;
  /// The kind and the target of each image that was loaded.
  std::vector<std::pair<std::string, std::string>> images;
  std::map<std::string, OfKernel> kernels;
};

struct Process {
  static Process &get();

  GlobalMemory memory;
  Counters counters;
  Order order = Order::Alternating;
  /// Counting traffic slows kernels several times over, so it is done only on request.
  bool countsTraffic = false;
};

/// Counts a call of an API function, and runs its body under the process's lock. A broken rule or
/// a kernel's Fault is printed on standard error.
Status serve(const char *function, llvm::function_ref<void()> body);

} // namespace corbel::emulator

/// How often an API function has been called, for tests that run in the same process.
extern "C" uint64_t corbelEmulatorCount(const char *function);
