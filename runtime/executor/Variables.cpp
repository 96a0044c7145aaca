// The memory of the temporaries that outlive a block of a plan, or that steps move.

#include "runtime/executor/Variables.h"

#include <algorithm>
#include <utility>

namespace corbel::runtime {

/// The CPU allocates no less.
static constexpr uint64_t pageBytes = 4096;

static unsigned sizeClass(uint64_t bytes) { return std::bit_width(std::max(bytes, pageBytes) - 1); }

std::unique_ptr<Allocation> Variables::acquire(uint64_t bytes) {
  auto &free = pool[sizeClass(bytes)];
  while (!free.empty()) {
    std::unique_ptr<Allocation> memory = std::move(free.back());
    free.pop_back();
    if (memory->size() >= bytes) // Not so if the device's limit cut it short.
      return memory;
    queue.discard(std::move(memory));
  }
  uint64_t rounded = std::min(uint64_t{1} << sizeClass(bytes), model.limits.blockBytes);
  return model.device->allocate(std::max<uint64_t>({bytes, rounded, 1}));
}

void Variables::recycle(Variable &variable) {
  if (variable.memory && !model.limits.isolatesBuffers())
    pool[variable.sizeClass].push_back(std::move(variable.memory));
  else
    queue.discard(std::move(variable.memory));
  variable = {};
}

Slot Variables::resize(uint32_t buffer, uint64_t bytes, uint32_t step) {
  Variable &variable = variables[buffer];
  if (!variable.memory || variable.memory->size() < bytes) {
    std::unique_ptr<Allocation> larger = acquire(bytes);
    if (variable.usedBytes != 0) {
      std::array addresses = {variable.memory->at(0), larger->at(0)};
      Command copy = {.kind = Command::Kind::Copy,
                      .step = step,
                      .buffers = addresses,
                      .count = static_cast<int64_t>(variable.usedBytes)};
      queue.submit({.commands = {&copy, 1}});
    }
    recycle(variable);
    variable = {std::move(larger), sizeClass(bytes)};
  }
  variable.usedBytes = std::max(variable.usedBytes, bytes);
  return {variable.memory->at(0), bytes};
}

void Variables::move(const artifact::MoveT &move) {
  inTransit.clear();
  for (uint32_t source : move.sources)
    inTransit.push_back(std::exchange(variables[source], {}));
  for (size_t index = 0; index < inTransit.size(); ++index) {
    Variable &destination = variables[move.destinations[index]];
    recycle(destination);
    destination = std::move(inTransit[index]);
  }
}

void Variables::killAll() {
  for (const Block &block : model.blocks)
    for (uint32_t buffer : block.lateBuffers)
      kill(buffer);
  // Equal runs then get equal addresses, and so can share a GPU's graph.
  for (auto &free : pool)
    if (free.size() > 1)
      std::ranges::sort(free);
}

} // namespace corbel::runtime
