// What a shape program's values can be in any run: Shapes, with intervals in place of numbers.
//
// No range is stored in an artifact. Requirements, which every run checks, are the only source of
// bounds: from `512 - seq >= 0` follows seq ∈ [0, 512], and from that 1536 * seq ∈ [0, 786432].

#pragma once

#include "runtime/executor/Outline.h"

#include <functional>

namespace corbel::runtime {

/// Both ends are included. A value beyond 64 bits fails its run, so it is in no range.
struct Range {
  int64_t low = INT64_MAX, high = INT64_MIN;

  bool isEmpty() const { return low > high; }
  bool operator==(const Range &) const = default;
};

class Ranges {
public:
  /// As a plan starts: inputs have any sizes that meet the requirements, and other symbols none.
  explicit Ranges(const artifact::EntryPointT &entry);

  Range operator[](uint32_t value) const { return values[value]; }
  Range symbol(uint32_t index) const { return symbols[index]; }

  void bind(std::span<const uint32_t> targets, std::span<const Range> ranges);

  /// Keeps the runs in which `value` is within `range`, and perhaps others. False if none is left.
  bool assume(uint32_t value, Range range);

  /// Adds the runs of `other`.
  void join(const Ranges &other);
  /// The same, but an end that moves goes all the way, so it cannot move again. False if none does.
  bool widen(const Ranges &other);

private:
  void evaluate();
  bool narrow(uint32_t value, Range range);

  const artifact::EntryPointT *entry;
  std::vector<Range> symbols, values;
};

/// Takes all paths through a plan at once, and calls `visit` each time that they pass a block, with
/// its requirements met and its symbols bound. The plan's end counts as one more block.
void explore(const artifact::EntryPointT &entry, const artifact::PlanT &plan,
             std::span<const Block> blocks,
             const std::function<void(size_t block, const Ranges &)> &visit);

} // namespace corbel::runtime
