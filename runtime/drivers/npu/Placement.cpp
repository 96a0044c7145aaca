// Activations take shared SRAM in the order of their births, and weights pass through what is left.

#include "runtime/drivers/npu/Placement.h"

#include "runtime/artifact/Steps.h"

namespace corbel::npu {

using artifact::BufferKind;
using runtime::formatBytes;

/// The rest is kept for weights, which every launch needs.
static constexpr double activationShare = 0.75;
/// One launch's weights leave room for those of the next.
static constexpr double launchShare = 0.5;

static int64_t shareOf(int64_t bytes, double share) {
  return static_cast<int64_t>(static_cast<double>(bytes) * share);
}

static void checkFit(const Machine &machine, uint64_t weights, uint64_t tensors) {
  if (weights + tensors > static_cast<uint64_t>(machine.dram.bytes))
    throw runtime::Error(
        CORBEL_ERROR_RESOURCES, "the model is too big for a chip of ", runtime::quote(machine.name),
        ": it needs ", formatBytes(weights), " for weights",
        tensors ? " and " + formatBytes(tensors) + " for tensors" : "", ", and DRAM has ",
        formatBytes(machine.dram.bytes),
        "; use --tensor-parallel, smaller inputs or a narrower type, or raise dram.size_mib in the "
        "machine's description");
}

Placer::Placer(const Machine &machine, const Module &module, const artifact::EntryPointT &entry,
               const artifact::VariantT &variant)
    : machine(machine), module(module), entry(entry), plan(*variant.plans.front()),
      buffersByStep(plan.steps.size()), lives(plan.buffers.size()) {
  for (uint32_t step = 0; step < plan.steps.size(); ++step) {
    const artifact::LaunchT *launch = plan.steps[step]->action.AsLaunch();
    forEachBuffer(*plan.steps[step], [&](uint32_t buffer) {
      buffersByStep[step].push_back(buffer);
      Life &life = lives[buffer];
      life.first = std::min(life.first, step);
      life.last = step;
      life.isUsedByHost |= launch && module.kernels[launch->kernel].runsOnHost;
    });
  }
  weightBytes = weightBytesOnDevice(variant);
  checkFit(machine, weightBytes, 0);
}

Placement Placer::place(std::span<const runtime::Command> commands) const {
  Placement placement;
  for (const runtime::Command &command : commands) {
    bool isCopy = command.kind == runtime::Command::Kind::Copy;
    Job job = {command.step,
               isCopy ? nullptr : &module.kernels[command.kernel],
               {},
               command.sizes,
               command.count};
    for (size_t index = 0; index < command.buffers.size(); ++index) {
      const artifact::BufferT &buffer = *plan.buffers[buffersOf(job.step)[index]];
      bool isReadOnly = buffer.kind == BufferKind::Weight ||
                        (buffer.kind == BufferKind::Input &&
                         entry.inputs[buffer.index]->role != artifact::Role::State &&
                         entry.inputs[buffer.index]->role != artifact::Role::Owned);
      job.buffers.push_back({.bytes = {command.buffers[index].onHost(), command.bufferBytes[index]},
                             .isReadOnly = isReadOnly});
    }
    placement.jobs.push_back(std::move(job));
  }
  placement.stagingBytes = machine.shared.bytes - placeActivations(placement.jobs);
  for (Job &job : placement.jobs)
    stageWeights(job, placement.stagingBytes);
  return placement;
}

/// Returns the most bytes of shared SRAM that they take at once.
int64_t Placer::placeActivations(std::vector<Job> &jobs) const {
  struct Home {
    int64_t onChip, inDRAM;
  };
  std::map<uint32_t, Home> live;
  Home total = {}, peak = {};
  auto isLocal = [&](uint32_t buffer) {
    return plan.buffers[buffer]->kind == BufferKind::Temporary &&
           lives[buffer].first >= jobs.front().step && lives[buffer].last <= jobs.back().step;
  };
  for (Job &job : jobs) {
    std::erase_if(live, [&](const auto &entry) {
      bool isDead = isLocal(entry.first) && lives[entry.first].last < job.step;
      if (isDead)
        total = {total.onChip - entry.second.onChip, total.inDRAM - entry.second.inDRAM};
      return isDead;
    });
    for (size_t index = 0; index < job.buffers.size(); ++index) {
      uint32_t buffer = buffersOf(job.step)[index];
      if (plan.buffers[buffer]->kind == BufferKind::Weight)
        continue;
      // A copy may name only a part of a buffer, which then grows.
      int64_t bytes = std::ssize(job.buffers[index].bytes);
      Home &home = live[buffer];
      int64_t growth = std::max<int64_t>(bytes - home.onChip - home.inDRAM, 0);
      bool mayStay = isLocal(buffer) && !lives[buffer].isUsedByHost && home.inDRAM == 0;
      int64_t onChip =
          mayStay ? std::min(growth, shareOf(machine.shared.bytes, activationShare) - total.onChip)
                  : 0;
      for (Home *sum : {&home, &total})
        *sum = {sum->onChip + onChip, sum->inDRAM + growth - onChip};
      job.buffers[index].onChipBytes = std::min(home.onChip, bytes);
    }
    peak = {std::max(peak.onChip, total.onChip), std::max(peak.inDRAM, total.inDRAM)};
  }
  checkFit(machine, weightBytes, peak.inDRAM);
  return peak.onChip;
}

void Placer::stageWeights(Job &job, int64_t stagingBytes) const {
  if (!job.kernel || job.kernel->runsOnHost)
    return;
  for (uint32_t index : job.kernel->staged) {
    FarBuffer &buffer = job.buffers[index];
    int64_t bytes = std::ssize(buffer.bytes);
    if (plan.buffers[buffersOf(job.step)[index]]->kind == BufferKind::Weight &&
        job.stagedBytes + bytes <= shareOf(stagingBytes, launchShare)) {
      buffer.onChipBytes = bytes;
      job.stagedBytes += bytes;
    }
  }
}

} // namespace corbel::npu
