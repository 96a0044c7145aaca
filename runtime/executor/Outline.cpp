// A plan cut into blocks, and where each of its temporaries lives.

#include "runtime/executor/Outline.h"

#include "runtime/artifact/Steps.h"

namespace corbel::runtime {

using artifact::Action;
using artifact::BufferKind;
using artifact::PlanT;

namespace {

/// The first and the last step that name a buffer.
struct Uses {
  uint32_t first = UINT32_MAX, last = 0;
};

/// Steps [begin, end): from a backward jump's target through the jump.
struct Loop {
  uint32_t begin, end;
};

} // namespace

/// The buffer that a step of a segment writes.
static std::optional<uint32_t> resultOf(const artifact::ActionUnion &action) {
  if (const artifact::CopyT *copy = action.AsCopy())
    return copy->destination;
  const artifact::LaunchT *launch = action.AsLaunch();
  return launch && !launch->buffers.empty() ? std::optional(launch->buffers.back()) : std::nullopt;
}

static std::vector<Block> cut(const PlanT &plan) {
  std::vector<bool> isTarget(plan.steps.size() + 1);
  for (const auto &step : plan.steps)
    if (const artifact::JumpT *jump = step->action.AsJump())
      isTarget[jump->target] = true;

  std::vector<Block> blocks;
  for (uint32_t step = 0; step < plan.steps.size(); ++step) {
    const artifact::ActionUnion &action = plan.steps[step]->action;
    bool isSegment = action.type == Action::Launch || action.type == Action::Copy ||
                     action.type == Action::Requirement;
    if (blocks.empty() || isTarget[step] || !isSegment || !blocks.back().isSegment)
      blocks.push_back({.begin = step, .isSegment = isSegment});
    blocks.back().end = step + 1;
    if (const artifact::RequirementT *requirement = action.AsRequirement())
      blocks.back().requirements.push_back(requirement);
    if (std::optional<uint32_t> result = resultOf(action))
      blocks.back().updatesState |= plan.buffers[*result]->kind == BufferKind::Input;
  }
  return blocks;
}

/// The step before which a variable dies. One from outside a loop serves all its iterations.
static uint32_t findDeath(Uses uses, std::span<const Loop> loops) {
  uint32_t death = uses.last + 1;
  for (Loop loop : loops)
    if (uses.first < loop.begin && loop.begin <= uses.last)
      death = std::max(death, loop.end);
  return death;
}

std::vector<Block> outline(const artifact::EntryPointT &entry, const PlanT &plan) {
  std::vector<Block> blocks = cut(plan);
  auto blockFrom = [&](uint32_t step) -> uint32_t {
    return std::ranges::lower_bound(blocks, step, {}, &Block::begin) - blocks.begin();
  };

  std::vector<Uses> uses(plan.buffers.size());
  std::vector<Loop> loops;
  for (uint32_t step = 0; step < plan.steps.size(); ++step) {
    forEachBuffer(*plan.steps[step], [&](uint32_t buffer) {
      uses[buffer] = {std::min(uses[buffer].first, step), step};
    });
    if (const artifact::JumpT *jump = plan.steps[step]->action.AsJump()) {
      blocks[blockFrom(step)].target = blockFrom(jump->target);
      if (jump->target <= step)
        loops.push_back({jump->target, step + 1});
    }
  }

  std::vector<bool> isLate = findLateValues(entry);
  for (Block &block : blocks) {
    std::vector<uint32_t> named;
    for (uint32_t step = block.begin; step < block.end; ++step)
      forEachBuffer(*plan.steps[step], [&](uint32_t buffer) { named.push_back(buffer); });
    std::ranges::sort(named);
    named.erase(std::unique(named.begin(), named.end()), named.end());

    for (uint32_t index : named) {
      const artifact::BufferT &buffer = *plan.buffers[index];
      auto [first, last] = uses[index];
      if (buffer.kind == BufferKind::Output &&
          std::ranges::any_of(entry.outputs[buffer.index]->dims,
                              [&](uint32_t dim) -> bool { return isLate[dim]; }))
        block.lateBuffers.push_back(index);
      if (buffer.kind != BufferKind::Temporary)
        continue;
      if (block.isSegment && first >= block.begin && last < block.end) {
        block.locals.push_back({index, buffer.bytes, first, last, isLate[buffer.bytes]});
        continue;
      }
      block.lateBuffers.push_back(index);
      if (last < block.end)
        if (uint32_t next = blockFrom(findDeath(uses[index], loops)); next < blocks.size())
          blocks[next].deaths.push_back(index);
    }
  }
  return blocks;
}

} // namespace corbel::runtime
