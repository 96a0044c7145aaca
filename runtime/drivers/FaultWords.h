// Where a device's kernels report faults: a word for each step, which the host reads when it waits.

#pragma once

#include "runtime/drivers/Driver.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace corbel::runtime {

class FaultWords {
public:
  /// There is a spare word, as memory cannot be empty.
  FaultWords(const artifact::PlanT &plan, auto allocate)
      : plan(plan), words(plan.steps.size() + 1), memory(allocate(std::span(words).size_bytes())) {
    clear();
  }

  /// For a launch that is about to be queued.
  Address wordFor(uint32_t step) {
    if (isStale)
      clear();
    mayBeSet |= !plan.steps[step]->action.AsLaunch()->faults.empty();
    return memory->at(step * sizeof(int32_t));
  }

  /// The first fault since the last call. `finish` waits for all work, with these downloads last.
  std::optional<Fault> collect(auto finish) {
    if (!std::exchange(mayBeSet, false)) {
      finish(std::span<const Transfer>());
      return std::nullopt;
    }
    isStale = true; // Also if the driver fails now: a later run must not inherit a fault.
    Transfer download = {std::as_writable_bytes(std::span(words)), memory->at(0)};
    finish(std::span<const Transfer>(&download, 1));
    auto word = std::ranges::find_if(words, std::identity());
    if (word == words.end()) {
      isStale = false;
      return std::nullopt;
    }
    Fault fault = {static_cast<size_t>(word - words.begin()), *word};
    clear();
    return fault;
  }

private:
  void clear() {
    std::ranges::fill(words, 0);
    memory->write(0, std::as_bytes(std::span(words)));
    isStale = false;
  }

  const artifact::PlanT &plan;
  std::vector<int32_t> words;
  std::unique_ptr<Allocation> memory;
  /// Whether a launch that can fault has been queued, and whether old faults may be on the device.
  bool mayBeSet = false, isStale = false;
};

} // namespace corbel::runtime
