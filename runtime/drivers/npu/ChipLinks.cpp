// The links between simulated chips. Values pass through the host, and the simulator gives the
// time.

#include "runtime/drivers/npu/ChipLinks.h"

#include "runtime/drivers/npu/NPUDriver.h"
#include "runtime/drivers/npu/simulator/Links.h"
#include "runtime/drivers/npu/simulator/Recording.h"
#include "runtime/support/Error.h"

namespace corbel::npu {

static SimulatedQueue &chipOf(runtime::Queue *queue) {
  return static_cast<SimulatedQueue &>(*queue);
}

ChipLinks::ChipLinks(std::span<runtime::Queue *const> queues, const runtime::QueueOptions &options)
    : Links(queues, options), machine(chipOf(queues.front()).machine()) {
  if (std::ssize(queues) > machine.chips.count)
    throw runtime::Error(CORBEL_ERROR_DEVICE, "the model is for ", queues.size(), " chips, and ",
                         runtime::quote(machine.name), " has ", machine.chips.count,
                         "; compile with a smaller --tensor-parallel, or raise chips.count in the "
                         "machine's description");
}

std::optional<runtime::Fault> ChipLinks::run(const runtime::Collective &collective) {
  std::vector<Cycles> ready;
  ready.reserve(queues.size());
  for (runtime::Queue *queue : queues)
    ready.push_back(chipOf(queue).recording().cycles);
  auto bytes = static_cast<int64_t>(collective.bytes);
  std::vector<Cycles> done = collective.kind == artifact::CollectiveKind::Sum
                                 ? allReduce(machine, ready, bytes)
                                 : npu::exchange(machine, ready, bytes);
  for (size_t chip = 0; chip < queues.size(); ++chip) {
    Recording &recording = chipOf(queues[chip]).recording();
    // The tensor comes from DRAM, and the result goes there.
    recording.cycles = done[chip] + 2 * machine.cycles(machine.dram.latencySeconds);
    recording.steps[collective.step].cycles += recording.cycles - ready[chip];
    if (recording.hasTimeline)
      recording.timeline.push_back({Span::chip, Engine::Store, "collective", collective.step,
                                    ready[chip], recording.cycles});
    if (chip == 0)
      options.countStep(collective.step, (recording.cycles - ready[chip]) / machine.clockHertz);
  }
  return exchange(collective);
}

} // namespace corbel::npu
