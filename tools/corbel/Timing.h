// Repeats runs, and sums up their times.

#pragma once

#include "runtime/executor/Session.h"
#include "runtime/support/Stopwatch.h"

#include <algorithm>
#include <cmath>

namespace corbel::cli {

/// Runs go on for `seconds`, within these counts.
struct Budget {
  size_t minRuns, maxRuns;
  double seconds;
};

/// Long enough to fault the pages in, raise the clock speed and settle the threads on their cores.
/// A GPU's graph is built in the second run, or in the third if memory grew during the first.
inline constexpr Budget warmUp = {3, 1000, 0.25};
/// Short enough to wait for. The most runs still leave 100 samples above the 99th percentile.
inline constexpr Budget measurement = {5, 10000, 1.0};
/// Fewer runs, because each keeps a time for every launch.
inline constexpr Budget profiling = {3, 200, 1.0};

/// Returns each run's seconds.
template <typename AfterRun>
std::vector<double> repeat(runtime::Session &session, Budget budget, AfterRun afterRun) {
  std::vector<double> times;
  times.reserve(budget.maxRuns);
  double total = 0;
  while (times.size() < (total < budget.seconds ? budget.maxRuns : budget.minRuns)) {
    runtime::timed(&times.emplace_back(), [&] { session.run(); });
    total += times.back();
    afterRun();
  }
  return times;
}

/// The smallest sample that at least `fraction` of the samples do not exceed.
inline double percentile(std::vector<double> samples, double fraction) {
  auto rank = static_cast<size_t>(std::ceil(fraction * static_cast<double>(samples.size())));
  auto position = samples.begin() + static_cast<ptrdiff_t>(std::max<size_t>(rank, 1) - 1);
  std::ranges::nth_element(samples, position);
  return *position;
}

} // namespace corbel::cli
