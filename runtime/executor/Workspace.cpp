// Bounds the size of each temporary, and packs them all at those sizes.

#include "runtime/executor/Workspace.h"

#include "runtime/artifact/Steps.h"
#include "runtime/executor/MemoryPlanner.h"
#include "runtime/executor/Shapes.h"
#include "runtime/support/ElementType.h"

#include <numeric>

namespace corbel::runtime {

using artifact::BufferKind;
using artifact::EntryPointT;
using artifact::PlanT;

/// Some operators require a count to fit 32 bits, which is no bound that anyone would allocate for.
static constexpr int64_t openSize = int64_t{1} << 30;
/// Nor is 256 GiB. A size that is read from data may be four times that.
static constexpr int64_t maxBufferBytes = int64_t{1} << 38;

std::vector<uint32_t> findOpenSymbols(const EntryPointT &entry) {
  Ranges ranges(entry);
  std::vector<uint32_t> open;
  for (uint32_t symbol = 0; symbol < entry.symbols.size(); ++symbol)
    if (ranges.symbol(symbol).high >= openSize)
      open.push_back(symbol);
  return open;
}

std::string explainUnbounded(const EntryPointT &entry, const std::string &subject,
                             std::span<const uint32_t> factors) {
  if (std::vector<uint32_t> open = findOpenSymbols(entry); !open.empty()) {
    std::string flags;
    for (uint32_t symbol : open)
      flags += concat(" --dim ", printable(entry.symbols[symbol]), "=1:MAX");
    return concat("the memory of a run has no bound while a dimension has none; compile with",
                  flags);
  }
  std::vector<bool> isLate = findLateValues(entry);
  if (std::ranges::any_of(factors, [&](uint32_t value) -> bool { return isLate[value]; }))
    return concat("the size of ", subject,
                  " depends on data, and no bound on it is known; cut the ",
                  "graph ahead of it with --outputs, or let a session allocate its own memory");
  return concat(subject, " could take over ", formatBytes(maxBufferBytes),
                "; compile with tighter bounds in --dim");
}

static std::string describe(const PlanT &plan, uint32_t buffer) {
  for (const auto &step : plan.steps) {
    bool isNamed = false;
    forEachBuffer(*step, [&](uint32_t each) { isNamed |= each == buffer; });
    if (isNamed && !nodesOf(*step).empty())
      return concat("a tensor of node ", quote(nodesOf(*step).back()));
  }
  return "a tensor in a loop or a branch";
}

/// For each buffer, the steps during which it holds something. One that crosses the border of a
/// loop serves all its iterations.
static std::vector<LiveBuffer> findLives(const PlanT &plan) {
  std::vector<LiveBuffer> lives(plan.buffers.size(), {0, SIZE_MAX, 0});
  for (size_t step = 0; step < plan.steps.size(); ++step)
    forEachBuffer(*plan.steps[step], [&](uint32_t buffer) {
      lives[buffer] = {0, std::min(lives[buffer].firstStep, step), step};
    });
  for (size_t last = 0; last < plan.steps.size(); ++last) {
    const artifact::JumpT *jump = plan.steps[last]->action.AsJump();
    if (!jump || jump->target > last)
      continue;
    for (LiveBuffer &life : lives)
      if (life.firstStep <= last && life.lastStep >= jump->target &&
          (life.firstStep < jump->target || life.lastStep > last))
        life = {0, std::min<size_t>(life.firstStep, jump->target), std::max(life.lastStep, last)};
  }
  return lives;
}

/// Temporaries that moves connect may each come to lie in any of their places, so all get the
/// largest room and the whole of their lives.
static void equalizeMoved(const PlanT &plan, std::span<LiveBuffer> lives) {
  std::vector<uint32_t> leaders(lives.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  auto leaderOf = [&](uint32_t buffer) {
    while (leaders[buffer] != buffer)
      buffer = leaders[buffer] = leaders[leaders[buffer]];
    return buffer;
  };
  for (const auto &step : plan.steps)
    if (const artifact::MoveT *move = step->action.AsMove())
      for (size_t index = 0; index < move->sources.size(); ++index) {
        uint32_t a = leaderOf(move->sources[index]), b = leaderOf(move->destinations[index]);
        leaders[b] = a;
        lives[a] = {std::max(lives[a].bytes, lives[b].bytes),
                    std::min(lives[a].firstStep, lives[b].firstStep),
                    std::max(lives[a].lastStep, lives[b].lastStep)};
      }
  for (uint32_t buffer = 0; buffer < lives.size(); ++buffer)
    lives[buffer] = lives[leaderOf(buffer)];
}

static std::vector<std::pair<uint32_t, uint32_t>> asExchanges(const artifact::MoveT &move) {
  std::vector<std::pair<uint32_t, uint32_t>> exchanges;
  std::vector<uint32_t> holders = move.sources;
  for (size_t index = 0; index < holders.size(); ++index) {
    auto [from, to] = exchanges.emplace_back(holders[index], move.destinations[index]);
    std::ranges::replace(holders, to, from);
  }
  return exchanges;
}

Workspace::Workspace(const EntryPointT &entry, const PlanT &plan)
    : outputBytes(entry.outputs.size(), 0) {
  std::vector<Block> blocks = outline(entry, plan);
  std::vector<LiveBuffer> lives = findLives(plan);
  int64_t limit = findOpenSymbols(entry).empty() ? maxBufferBytes : openSize;
  auto measureOutput = [&](uint32_t index, const Ranges &ranges) {
    const artifact::TensorT &output = *entry.outputs[index];
    std::vector<int64_t> dims(output.dims.size());
    std::ranges::transform(output.dims, dims.begin(),
                           [&](uint32_t dim) { return std::max<int64_t>(ranges[dim].high, 0); });
    std::optional<uint64_t> most = tensorBytes(kernelType(corbel_type(output.type)), dims);
    bool isBounded = outputBytes[index] && most && *most < uint64_t(limit);
    outputBytes[index] = isBounded ? std::max(outputBytes[index], most) : std::nullopt;
  };
  auto measure = [&](uint32_t index, const Ranges &ranges) {
    const artifact::BufferT &buffer = *plan.buffers[index];
    if (buffer.kind == BufferKind::Output)
      measureOutput(buffer.index, ranges);
    if (buffer.kind != BufferKind::Temporary)
      return;
    int64_t most = ranges[buffer.bytes].high;
    if (most >= limit)
      throw Error(CORBEL_ERROR_TENSOR,
                  explainUnbounded(entry, describe(plan, index), {&buffer.bytes, 1}));
    lives[index].bytes = std::max<int64_t>(lives[index].bytes, most);
  };
  explore(entry, plan, blocks, [&](size_t block, const Ranges &ranges) {
    if (block == blocks.size()) {
      for (uint32_t index = 0; index < outputBytes.size(); ++index)
        measureOutput(index, ranges);
      return;
    }
    for (uint32_t step = blocks[block].begin; step < blocks[block].end; ++step)
      if (!plan.steps[step]->action.AsMove()) // It takes its buffers at whatever size they have.
        forEachBuffer(*plan.steps[step], [&](uint32_t buffer) { measure(buffer, ranges); });
  });
  equalizeMoved(plan, lives);

  ArenaLayout layout = planArena(lives);
  bytes = layout.blockBytes.front();
  for (size_t buffer = 0; buffer < lives.size(); ++buffer)
    places.push_back({layout.places[buffer].offset, lives[buffer].bytes});
  exchanges.resize(plan.steps.size());
  for (size_t step = 0; step < plan.steps.size(); ++step)
    if (const artifact::MoveT *move = plan.steps[step]->action.AsMove())
      exchanges[step] = asExchanges(*move);
}

} // namespace corbel::runtime
