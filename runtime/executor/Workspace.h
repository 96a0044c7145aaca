// One layout of a plan's temporaries that serves every run, in memory that the caller supplies.
//
// Each temporary has room for the largest size that it can have, so a smaller shape never needs
// more. The arena's layouts give no such promise: smaller buffers may pack worse.

#pragma once

#include "runtime/executor/Ranges.h"

#include <optional>

namespace corbel::runtime {

struct Workspace {
  /// Throws if a temporary has no bound, and says which dimension to bound.
  Workspace(const artifact::EntryPointT &entry, const artifact::PlanT &plan);

  uint64_t bytes = 0;

  struct Place {
    uint64_t offset = 0, room = 0;
  };
  /// For each buffer of the plan, as a run starts.
  std::vector<Place> places;
  /// For each step. A move exchanges the places of these buffers, in this order.
  std::vector<std::vector<std::pair<uint32_t, uint32_t>>> exchanges;
  /// For each output, the most bytes that it can have, if there is a bound.
  std::vector<std::optional<uint64_t>> outputBytes;
};

/// The symbols of inputs that nothing bounds but the width of an index.
std::vector<uint32_t> findOpenSymbols(const artifact::EntryPointT &entry);

/// Says why a size has no bound, and the way out. `subject` is what has that size.
std::string explainUnbounded(const artifact::EntryPointT &entry, const std::string &subject,
                             std::span<const uint32_t> factors);

} // namespace corbel::runtime
