// Times a piece of the host's work, if anyone wants to know.

#pragma once

#include <chrono>

namespace corbel::runtime {

/// Calls `body`, and adds the time that it takes to `*seconds` unless that is null.
template <typename Body> void timed(double *seconds, Body body) {
  using Clock = std::chrono::steady_clock;
  Clock::time_point start = seconds ? Clock::now() : Clock::time_point();
  body();
  if (seconds)
    *seconds += std::chrono::duration<double>(Clock::now() - start).count();
}

} // namespace corbel::runtime
