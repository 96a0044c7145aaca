// The chip's command processor, and the loop over events.

#include "runtime/drivers/npu/simulator/Chip.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace corbel::npu {

Chip::Chip(const Machine &machine)
    : machine(machine), stager(machine.tiles.count() * engineCount), copier(stager + 1),
      races(stager), bandwidth(0, 0), parties(stager) {
  for (int64_t tile = 0; tile < machine.tiles.count(); ++tile)
    tiles.push_back({Scratchpad(machine.tiles.scratchpadBytes), SystolicArray(machine.array)});
}

/// An error may have left anything half done.
void Chip::begin(std::span<const Job> newJobs, int64_t stagingBytes, Recording &newRecording) {
  jobs = newJobs;
  current = 0;
  recording = &newRecording;
  origin = recording->cycles;
  now = 0;
  queues.assign(stager, Queue());
  bandwidth = Bandwidth(FirstOfTiles + tiles.size() * PerTile, copier + 1);
  events = {};
  gatherings.clear();
  transfersUnderWay = 0;
  arrivals.clear();
  stagingRoom = stagingBytes;
  stagingSince.reset();
  for (Tile &tile : tiles)
    tile.array.reset();
}

uint32_t Chip::runNext() {
  Cycles start = now;
  fault = 0;
  used.assign(job().buffers.size(), 0);
  stage();
  while (arrivals.size() <= current)
    step();
  Cycles ready = std::max(now, arrivals[current]);
  stepRecord().stalled += ready - start;
  stepRecord().ranOnHost = job().kernel && job().kernel->runsOnHost;

  if (!stepRecord().ranOnHost) {
    passUntil(ready + static_cast<Cycles>(machine.sequencer.launchCycles));
    job().kernel ? launch() : copy();
    if (recording->hasTimeline)
      recording->timeline.push_back(
          {Span::chip, Engine::Array, "launch", job().step, origin + ready, origin + now});
  }
  stepRecord().cycles += now - start;
  recording->cycles = origin + now;
  stagingRoom += job().stagedBytes;
  ++current;
  return fault;
}

void Chip::waitUntil(Cycles cycles) {
  stage();
  passUntil(cycles - origin);
  recording->cycles = origin + now;
}

/// Starts to move the weights of the first job that lacks them, if there is room.
void Chip::stage() {
  while (!stagingSince && arrivals.size() < jobs.size()) {
    const Job &next = jobs[arrivals.size()];
    if (next.stagedBytes > stagingRoom)
      return;
    if (next.stagedBytes == 0) {
      arrivals.push_back(0);
      continue;
    }
    stagingRoom -= next.stagedBytes;
    stagingSince = now;
    recording->steps[next.step].dramReadBytes += next.stagedBytes;
    recording->steps[next.step].sharedBytes += next.stagedBytes;
    bandwidth.start(stager, memoryDemands(next.stagedBytes, next.stagedBytes), now,
                    Bandwidth::Priority::Background);
  }
}

std::array<Bandwidth::Demand, 2> Chip::memoryDemands(int64_t dramBytes, int64_t sharedBytes) const {
  return {{{DRAM, static_cast<double>(dramBytes) / machine.dramBytesPerCycle()},
           {Shared,
            static_cast<double>(sharedBytes) / static_cast<double>(machine.shared.bytesPerCycle)}}};
}

Cycles Chip::memoryLatency(int64_t dramBytes) const {
  return dramBytes > 0 ? machine.cycles(machine.dram.latencySeconds)
                       : static_cast<Cycles>(machine.shared.latency);
}

/// Takes the next event, or the next end of a transfer. There is one.
void Chip::step() {
  if (!events.empty() && events.top().time < bandwidth.nextEnd()) {
    // The order does not look at the clock, so it may be moved away.
    Event event = std::move(const_cast<Event &>(events.top()));
    events.pop();
    now = event.time;
    return event.semaphore == Event::transfer ? arrive(event.agent) : post(std::move(event));
  }
  now = bandwidth.nextEnd();
  Agent owner = bandwidth.finish();
  if (owner == stager) {
    if (recording->hasTimeline)
      recording->timeline.push_back({Span::chip, Engine::Load, "stage", jobs[arrivals.size()].step,
                                     origin + *stagingSince, origin + now});
    arrivals.push_back(now + memoryLatency(1));
    stagingSince.reset();
    return stage();
  }
  --transfersUnderWay;
  if (owner != copier)
    endTransfer(owner);
}

/// Only staging goes on meanwhile.
void Chip::passUntil(Cycles time) {
  while (bandwidth.nextEnd() <= time)
    step();
  now = std::max(now, time);
}

void Chip::copy() {
  const FarBuffer &from = job().buffers[0], &to = job().buffers[1];
  int64_t bytes = std::ssize(from.bytes), sharedBytes = from.onChipBytes + to.onChipBytes;
  if (recording->hasValues)
    std::memmove(to.bytes.data(), from.bytes.data(), bytes);
  used = {bytes, bytes};
  stepRecord().dramReadBytes += bytes - from.onChipBytes;
  stepRecord().dramWrittenBytes += bytes - to.onChipBytes;
  stepRecord().sharedBytes += sharedBytes;
  bandwidth.start(copier, memoryDemands(2 * bytes - sharedBytes, sharedBytes), now);
  for (transfersUnderWay = 1; transfersUnderWay != 0;)
    step();
  passUntil(now + memoryLatency(2 * bytes - sharedBytes));
}

void Chip::launch() {
  races.barrier();
  for (Queue &queue : queues) {
    queue.departures.clear();
    queue.free = queue.done = now;
    queue.span.reset();
  }
  try {
    for (uint32_t index = 0; index < tiles.size(); ++index) {
      Tile &tile = tiles[index];
      tile.scratchpad.forget();
      tile.semaphores = {};
      tile.sequencer.start(job().kernel->program, index, job().grid, job().sizes, now);
      advance(index);
    }
    while (!events.empty() || transfersUnderWay != 0)
      step();
  } catch (const RaceDetector::Race &race) {
    fail(describe(race));
  } catch (const runtime::Error &error) {
    fail(runtime::concat(error.what(), "\n  ", describe(site.first, site.second)));
  }
  checkForDeadlock();

  Cycles end = std::ranges::max_element(queues, {}, &Queue::done)->done;
  for (const Tile &tile : tiles)
    end = std::max(end, tile.sequencer.time());
  passUntil(end);
}

void Chip::record(Agent agent, const char *activity, Cycles start, Cycles end) {
  stepRecord().busy[agent % engineCount] += end - start;
  if (!recording->hasTimeline || end <= start)
    return;
  std::vector<Span> &timeline = recording->timeline;
  std::optional<size_t> &last = queues[agent].span;
  if (last && timeline[*last].activity == activity && timeline[*last].end >= origin + start) {
    timeline[*last].end = origin + end;
  } else {
    last = timeline.size();
    timeline.push_back({static_cast<int32_t>(agent / engineCount), engineOf(agent), activity,
                        job().step, origin + start, origin + end});
  }
}

} // namespace corbel::npu
