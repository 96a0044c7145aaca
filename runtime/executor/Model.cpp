// An artifact loaded on a device. Immutable, and shared by its sessions.

#include "runtime/executor/Model.h"

#include "runtime/artifact/Steps.h"
#include "runtime/executor/DeviceChoice.h"
#include "runtime/executor/MemoryPlanner.h"
#include "runtime/host/Function.h"
#include "runtime/support/Error.h"

#include <map>

namespace corbel::runtime {

using artifact::BufferKind;

Model::Model(const std::string &path, std::optional<std::string_view> deviceName, bool checkWeights,
             bool prefersDecoder)
    : file(path, checkWeights, prefersDecoder), signature(*file.table().entryPoints.front()) {
  DeviceChoice choice = chooseDevice(path, file, deviceName);
  device = choice.device;
  variant = choice.variant;
  deviceInfo = device->info();
  limits = device->limits();
  if (uint64_t bytes = weightBytesOnDevice(*variant);
      !limits.sharesHostMemory && bytes > deviceInfo.memory_bytes)
    throw Error(CORBEL_ERROR_RESOURCES, "the model is too large for ", deviceInfo.name,
                ", which has ", formatBytes(deviceInfo.memory_bytes), ": its weights take ",
                formatBytes(bytes),
                "; compile it with --precision fp16, --weights or --tensor-parallel");
  program = device->load(file, *variant);
  weights.resize(plan().buffers.size());
  if (limits.sharesHostMemory)
    mapWeights();
  else
    uploadWeights();
  for (const auto &step : plan().steps) {
    std::vector<const char *> &names = nodeNames.emplace_back();
    for (const std::string &node : nodesOf(*step))
      names.push_back(node.c_str());
    if (const artifact::HostT *host = step->action.AsHost())
      host::findFunction(host->function); // A missing one fails the load, not the first run.
  }
  blocks = outline(signature.entry, plan());
  for (uint32_t index = 0; index < plan().buffers.size(); ++index)
    if (BufferKind kind = plan().buffers[index]->kind;
        kind == BufferKind::Input || kind == BufferKind::Output)
      portBuffers.push_back(index);
}

const Workspace &Model::workspace() const {
  std::scoped_lock lock(workspaceMutex);
  return plannedWorkspace ? *plannedWorkspace : plannedWorkspace.emplace(signature.entry, plan());
}

void Model::mapWeights() {
  for (size_t index = 0; index < weights.size(); ++index)
    if (const auto &buffer = *plan().buffers[index]; buffer.kind == BufferKind::Weight)
      weights[index] = {const_cast<std::byte *>(file.bytes(buffer.extent).data())};
}

void Model::uploadWeights() {
  // Buffers with the same bytes share one copy.
  std::map<std::tuple<uint64_t, uint64_t, bool>, std::vector<size_t>> sharers;
  for (size_t index = 0; index < weights.size(); ++index)
    if (const auto &buffer = *plan().buffers[index];
        buffer.kind == BufferKind::Weight && buffer.extent.size() != 0)
      sharers[{buffer.extent.offset(), buffer.extent.size(), buffer.isSplit}].push_back(index);

  std::vector<LiveBuffer> distinct;
  distinct.reserve(sharers.size());
  for (const auto &[key, buffers] : sharers)
    distinct.push_back({bytesOnDevice(*plan().buffers[buffers.front()], *variant), 0, 0});
  ArenaLayout layout = planArena(distinct, limits.blockBytes);
  for (uint64_t bytes : layout.blockBytes)
    weightBlocks.push_back(bytes == 0 ? nullptr : device->allocate(bytes));

  auto place = layout.places.begin();
  for (const auto &[key, buffers] : sharers) {
    auto [block, offset] = *place++;
    const artifact::BufferT &weight = *plan().buffers[buffers.front()];
    if (weight.isSplit)
      weightBlocks[block]->writeParts(offset, file.bytes(weight.extent));
    else
      weightBlocks[block]->write(offset, file.bytes(weight.extent));
    for (size_t index : buffers)
      weights[index] = weightBlocks[block]->at(offset);
  }
}

} // namespace corbel::runtime
