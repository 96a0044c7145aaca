// The memory of the temporaries that live within one segment of a plan.

#include "runtime/executor/Arena.h"

#include "runtime/support/Alignment.h"

#include <algorithm>

namespace corbel::runtime {

void reserve(const Model &model, Queue &queue, std::unique_ptr<Allocation> &allocation,
             uint64_t bytes) {
  if (allocation && allocation->size() >= bytes && !model.limits.isolatesBuffers())
    return;
  queue.discard(std::move(allocation)); // First, so that the old and the new do not add up.
  allocation = model.device->allocate(std::max<uint64_t>(bytes, 1));
}

/// At most a quarter more, so that a size that grows in a loop seldom needs a new layout.
static uint64_t withRoomToGrow(uint64_t bytes) {
  return alignUp(bytes, std::max(std::bit_floor(bytes) / 4, bufferAlignment));
}

const Arena::Layout &Arena::findLayout(size_t block, std::span<const Slot> slots) {
  std::span<const Block::Local> locals = model.blocks[block].locals;
  auto mayHaveSlack = [&](const Block::Local &local) {
    return local.isLate && slots[local.buffer].bytes <= model.limits.blockBytes / 2;
  };
  auto suits = [&](const Block::Local &local, uint64_t room) {
    uint64_t bytes = slots[local.buffer].bytes;
    return bytes == room || (bytes < room && mayHaveSlack(local));
  };

  std::list<Layout> &known = layouts[block];
  auto found = std::ranges::find_if(
      known, [&](const Layout &layout) { return std::ranges::equal(locals, layout.room, suits); });
  if (found != known.end()) {
    known.splice(known.begin(), known, found);
    return known.front();
  }

  std::vector<uint64_t> room;
  std::vector<LiveBuffer> lives;
  for (const Block::Local &local : locals) {
    uint64_t bytes = slots[local.buffer].bytes;
    room.push_back(mayHaveSlack(local) ? withRoomToGrow(bytes) : bytes);
    lives.push_back({room.back(), local.firstStep, local.lastStep});
  }
  known.push_front({planArena(lives, model.limits.blockBytes), std::move(room)});
  if (known.size() > maxLayouts)
    known.pop_back();
  return known.front();
}

void Arena::place(size_t block, Shapes &shapes, std::span<Slot> slots) {
  std::span<const Block::Local> locals = model.blocks[block].locals;
  if (locals.empty())
    return;
  for (const Block::Local &local : locals)
    slots[local.buffer].bytes = shapes.count(local.bytes);

  const Layout &layout = findLayout(block, slots);
  if (memory.size() < layout.blockBytes.size())
    memory.resize(layout.blockBytes.size());
  for (size_t piece = 0; piece < layout.blockBytes.size(); ++piece)
    reserve(model, queue, memory[piece], layout.blockBytes[piece]);
  for (size_t index = 0; index < locals.size(); ++index) {
    auto [piece, offset] = layout.places[index];
    slots[locals[index].buffer].address = memory[piece]->at(offset);
  }
}

} // namespace corbel::runtime
