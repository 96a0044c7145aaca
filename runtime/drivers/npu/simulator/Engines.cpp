// How the engines of a chip's tiles take their tasks.

#include "runtime/drivers/npu/simulator/Chip.h"

#include <algorithm>
#include <bit>

namespace corbel::npu {

/// Lets a tile's sequencer and engines go on until each waits for an event.
void Chip::advance(uint32_t tile) {
  for (bool hasMoved = true; hasMoved;) {
    hasMoved = fill(tile);
    for (Agent agent = tile * engineCount; agent < (tile + 1) * engineCount; ++agent)
      while (!queues[agent].isTransferring && !queues[agent].tasks.empty() && take(agent))
        hasMoved = true;
  }
}

bool Chip::fill(uint32_t tile) {
  Sequencer &sequencer = tiles[tile].sequencer;
  auto depth = static_cast<size_t>(machine.sequencer.queueDepth);
  bool hasIssued = false;
  while (std::optional<Engine> engine = sequencer.advance()) {
    site = {tile * engineCount + static_cast<Agent>(*engine), sequencer.position()};
    Queue &queue = queues[site.first];
    if (queue.tasks.size() == depth)
      break;
    Cycles room = 0;
    if (queue.tasks.size() + queue.departures.size() == depth) {
      room = queue.departures.front();
      queue.departures.pop_front();
    }
    queue.tasks.push_back(sequencer.issue(room));
    hasIssued = true;
  }
  return hasIssued;
}

void Chip::leave(Queue &queue, Cycles time) {
  queue.tasks.pop_front();
  queue.departures.push_back(time);
}

/// Takes the task at the head of an engine's queue, unless it has to wait for an event.
bool Chip::take(Agent agent) {
  Queue &queue = queues[agent];
  const Task &task = queue.tasks.front();
  const Instruction &instruction = instructionOf(task);
  site = {agent, task.instruction};
  queue.free = std::max({queue.free, task.issued, now});

  if (const auto *wait = std::get_if<Wait>(&instruction)) {
    const std::vector<Post> &posts = tileOf(agent).semaphores[wait->semaphore];
    int64_t ticket = std::get<int64_t>(task.operands);
    if (ticket > std::ssize(posts))
      return false;
    if (ticket > 0 && recording->hasValues)
      races.acquire(agent, posts[ticket - 1]);
    leave(queue, queue.free);
  } else if (const auto *signal = std::get_if<Signal>(&instruction)) {
    events.push({std::max(queue.free, queue.done), serial++, agent, signal->semaphore,
                 recording->hasValues ? races.release(agent) : RaceDetector::Clock()});
    leave(queue, queue.free);
  } else if (const auto *transfer = std::get_if<Transfer>(&instruction)) {
    // Its indices may be on their way, in a transfer before it.
    events.push({std::max(queue.free, transfer->indices ? queue.done : 0), serial++, agent,
                 Event::transfer});
    queue.isTransferring = true;
    return false;
  } else {
    auto [start, end, done] = operate(agent, task);
    // The array takes the next weights while rows still enter it.
    bool isArray = engineOf(agent) == Engine::Array;
    queue.free = isArray ? start : end;
    if (isArray)
      stepRecord().arrayCycles += std::max(0.0, done - std::max(start, queue.done));
    queue.done = std::max(queue.done, done);
    leave(queue, start);
  }
  return true;
}

void Chip::post(Event event) {
  std::vector<Post> &posts = tileOf(event.agent).semaphores[event.semaphore];
  if (!posts.empty())
    RaceDetector::join(event.clock, posts.back());
  posts.push_back(std::move(event.clock));
  advance(event.agent / engineCount);
}

Occupancy Chip::operate(Agent agent, const Task &task) {
  auto &[scratchpad, array, sequencer, semaphores] = tileOf(agent);
  const Instruction &instruction = instructionOf(task);
  const auto &operation = std::get<Operation>(task.operands);
  const auto &[result, sources, numbers] = operation;
  bool hasValues = recording->hasValues;

  auto use = [&](const Matrix &matrix, bool isWrite) {
    scratchpad.claim(matrix);
    if (hasValues)
      scratchpad.touch(races, {static_cast<uint16_t>(agent), isWrite, task.instruction}, matrix);
  };
  for (const Matrix &source : sources)
    use(source, /*isWrite=*/false);
  use(result, /*isWrite=*/true);
  for (const Matrix &source : sources)
    if (hasValues && (source != result || engineOf(agent) == Engine::Array) &&
        scratchpad.overlap(source, result))
      violation("its result overlaps a source");

  Cycles start = queues[agent].free;
  if (std::holds_alternative<LoadWeights>(instruction)) {
    Occupancy occupancy = array.scheduleLoad(sources[0], start);
    if (hasValues)
      array.load(scratchpad, sources[0]);
    return occupancy;
  }
  if (std::holds_alternative<Multiply>(instruction)) {
    Occupancy occupancy = array.scheduleMultiply(operation, start);
    if (hasValues)
      array.multiply(scratchpad, operation);
    stepRecord().multiplyAdds[static_cast<size_t>(array.type())] +=
        sources[0].elements() * result.columns;
    record(agent, "multiply", occupancy.start, occupancy.end);
    return occupancy;
  }
  Occupancy occupancy = scheduleVector(machine.vector, instruction, operation, start);
  if (uint32_t code = hasValues ? vectorUnit.execute(scratchpad, instruction, operation) : 0;
      fault == 0)
    fault = code;
  record(agent, std::holds_alternative<Reduce>(instruction) ? "reduce" : "map", occupancy.start,
         occupancy.end);
  return occupancy;
}

/// An engine has come to the transfer at the head of its queue.
void Chip::arrive(Agent agent) {
  const Task &task = queues[agent].tasks.front();
  site = {agent, task.instruction};
  if (!std::get<Transfer>(instructionOf(task)).group)
    return startTransfer({&agent, 1});

  uint64_t group = std::get<Box>(task.operands).group;
  size_t tile = agent / engineCount;
  if (tile >= 64 || (group >> tile & 1) == 0 ||
      std::cmp_greater(std::bit_width(group), tiles.size()))
    violation("the group ", group, " must name this tile, and none but the chip's ", tiles.size());
  std::vector<Agent> &members = gatherings[{group, engineOf(agent)}];
  members.push_back(agent);
  if (std::ssize(members) < std::popcount(group))
    return;
  if (recording->hasValues)
    races.meet(members);
  startTransfer(std::exchange(members, {}));
}

/// The data moves at once. Nothing may look at it before the end, or that is a race.
void Chip::startTransfer(std::span<const Agent> members) {
  std::optional<Traffic> first;
  uint32_t firstBuffer = 0;
  demands.clear();
  for (Agent agent : members) {
    Queue &queue = queues[agent];
    const Task &task = queue.tasks.front();
    const auto &transfer = std::get<Transfer>(instructionOf(task));
    site = {agent, task.instruction};
    bool isLocal = transfer.buffer == Transfer::scratchpad;
    Traffic traffic =
        perform({transfer,
                 std::get<Box>(task.operands),
                 tileOf(agent).scratchpad,
                 isLocal ? nullptr : &job().buffers[transfer.buffer],
                 machine.dram.burstBytes,
                 recording->hasValues ? &races : nullptr,
                 {.agent = static_cast<uint16_t>(agent), .instruction = task.instruction}});
    if (!first) {
      first = traffic;
      firstBuffer = transfer.buffer;
      if (!isLocal)
        used[transfer.buffer] += traffic.farBytes;
      (transfer.isStore ? stepRecord().dramWrittenBytes : stepRecord().dramReadBytes) +=
          traffic.dramBytes;
      stepRecord().sharedBytes += traffic.sharedBytes;
    } else if (transfer.buffer != firstBuffer || traffic.fingerprint != first->fingerprint) {
      violation("its multicast names other elements than that of tile ", members[0] / engineCount);
    }

    uint32_t tile = agent / engineCount, resources = FirstOfTiles + tile * PerTile;
    auto width = static_cast<double>(machine.network.bytesPerCycle);
    Cycles streaming = std::max(
        {1.0, static_cast<Cycles>(traffic.runs), static_cast<double>(traffic.nearBytes) / width});
    demands.push_back(
        {resources + FirstEngine + agent % engineCount % static_cast<uint32_t>(machine.dma.engines),
         static_cast<Cycles>(machine.dma.setupCycles) + streaming});
    demands.push_back({resources + (transfer.isStore ? PortOut : PortIn),
                       static_cast<double>(traffic.farBytes) / width});

    // The memories lie along the edge beside row 0. A request goes there, and an answer comes back.
    int64_t hops = 2 * (tile / machine.tiles.columns + 1);
    queue.latency = traffic.farBytes == 0
                        ? 0
                        : memoryLatency(traffic.dramBytes) +
                              static_cast<Cycles>(hops * machine.network.hopLatency);
    queue.free = now;
  }
  for (Bandwidth::Demand demand : memoryDemands(first->dramBytes, first->sharedBytes))
    demands.push_back(demand);
  parties[members[0]].assign(members.begin(), members.end());
  bandwidth.start(members[0], demands, now);
  ++transfersUnderWay;
}

/// The engines go on to their next tasks while the last bytes are still on their way.
void Chip::endTransfer(Agent owner) {
  for (Agent agent : parties[owner]) {
    Queue &queue = queues[agent];
    const auto &transfer = std::get<Transfer>(instructionOf(queue.tasks.front()));
    record(agent,
           transfer.group     ? "multicast"
           : transfer.isStore ? "store"
                              : "load",
           queue.free, now);
    queue.isTransferring = false;
    queue.free = now;
    queue.done = std::max(queue.done, now + queue.latency);
    leave(queue, now);
    advance(agent / engineCount);
  }
}

} // namespace corbel::npu
