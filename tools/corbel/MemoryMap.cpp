// Where a plan's temporaries lie at some sizes, worked out as a session does but with no device.

#include "tools/corbel/MemoryMap.h"

#include "runtime/executor/Outline.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace corbel::cli {

using artifact::BufferKind;

std::optional<uint64_t> bytesOf(const artifact::BufferT &buffer, const artifact::EntryPointT &entry,
                                runtime::Shapes &shapes) {
  if (buffer.kind == BufferKind::Weight)
    return buffer.extent.size();
  if (buffer.kind == BufferKind::Temporary)
    return shapes.find(buffer.bytes) ? std::optional(shapes.count(buffer.bytes)) : std::nullopt;
  const artifact::TensorT &tensor =
      *(buffer.kind == BufferKind::Input ? entry.inputs : entry.outputs)[buffer.index];
  if (!std::ranges::all_of(tensor.dims, [&](uint32_t dim) { return shapes.find(dim).has_value(); }))
    return std::nullopt;
  std::vector<int64_t> dims;
  return shapes.measure(tensor.type, tensor.dims, dims);
}

static void pack(std::vector<MemoryMap::Place> places, MemoryMap::Region &region) {
  runtime::ArenaLayout layout =
      runtime::planArena(std::vector<runtime::LiveBuffer>(places.begin(), places.end()));
  for (size_t index = 0; index < places.size(); ++index)
    places[index].offset = layout.places[index].offset;
  region.places.insert(region.places.end(), places.begin(), places.end());
  region.bytes = std::max(region.bytes, layout.blockBytes.front());
}

MemoryMap::MemoryMap(const artifact::EntryPointT &entry, const artifact::PlanT &plan,
                     runtime::Shapes &shapes) {
  std::vector<int64_t> changes(plan.steps.size() + 1); // Of the bytes in use, at each step.
  auto add = [&](std::vector<Place> &places, uint32_t buffer, size_t first, size_t last) {
    std::optional<uint64_t> bytes = bytesOf(*plan.buffers[buffer], entry, shapes);
    unknownCount += !bytes;
    if (bytes.value_or(0) != 0)
      places.push_back({{*bytes, first, last}, buffer});
  };

  std::map<uint32_t, std::pair<size_t, size_t>> variables;
  for (const runtime::Block &block : runtime::outline(entry, plan)) {
    std::vector<Place> locals;
    for (const runtime::Block::Local &local : block.locals)
      add(locals, local.buffer, local.firstStep, local.lastStep);
    pack(std::move(locals), arena);
    for (uint32_t buffer : block.lateBuffers)
      if (plan.buffers[buffer]->kind == BufferKind::Temporary)
        variables.try_emplace(buffer, block.begin, plan.steps.size() - 1);
    for (uint32_t buffer : block.deaths)
      variables[buffer].second = block.begin - 1;
  }
  std::vector<Place> pooled;
  for (auto [buffer, life] : variables)
    add(pooled, buffer, life.first, life.second);
  pack(std::move(pooled), pool);

  for (const Region *region : {&arena, &pool})
    for (const Place &place : region->places) {
      totalBytes += place.bytes;
      changes[place.firstStep] += static_cast<int64_t>(place.bytes);
      changes[place.lastStep + 1] -= static_cast<int64_t>(place.bytes);
    }
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  peakBytes = std::ranges::max(changes);
}

} // namespace corbel::cli
