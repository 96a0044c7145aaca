// Lets a test make one call of a driver fail.

#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>

namespace corbel::emulator {

/// Whether CORBEL_EMULATOR_FAIL is `function`:`count`. It says so then, on standard error.
inline bool isPlannedToFail(const char *function, uint64_t count) {
  const char *planned = std::getenv("CORBEL_EMULATOR_FAIL");
  if (!planned || planned != std::string(function) + ":" + std::to_string(count))
    return false;
  std::fprintf(stderr, "failing %s\n", planned);
  return true;
}

} // namespace corbel::emulator
