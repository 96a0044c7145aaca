// Says what a program has done wrong, and where.

#include "runtime/drivers/npu/simulator/Chip.h"

namespace corbel::npu {

using runtime::concat;

void Chip::fail(const std::string &problem) const {
  throw runtime::Error(CORBEL_ERROR_DEVICE, "npu-sim: in kernel ",
                       runtime::quote(job().kernel->symbol), ", at step ", job().step, ": ",
                       problem);
}

std::string Chip::describe(Agent agent, uint32_t instruction) const {
  return concat("tile ", agent / engineCount, ", instruction ", instruction, ": ",
                disassemble(job().kernel->program[instruction]));
}

std::string Chip::describe(const RaceDetector::Race &race) const {
  std::string place;
  auto consider = [&](const std::byte *start, size_t size, const char *memory, size_t number) {
    if (uintptr_t offset = race.address - reinterpret_cast<uintptr_t>(start); offset < size)
      place = concat("byte ", offset, " of ", memory, number);
  };
  for (size_t tile = 0; tile < tiles.size(); ++tile)
    consider(tiles[tile].scratchpad.at(0), tiles[tile].scratchpad.size(), "the scratchpad of tile ",
             tile);
  for (size_t buffer = 0; buffer < job().buffers.size(); ++buffer)
    consider(job().buffers[buffer].bytes.data(), job().buffers[buffer].bytes.size(), "buffer ",
             buffer);

  std::string text = concat("missing wait: nothing orders two uses of ", place);
  for (const auto &[agent, isWrite, instruction] : {race.earlier, race.later})
    text += concat("\n  ", isWrite ? "written" : "read", " by ", describe(agent, instruction));
  return text;
}

/// No event is left, so a task that is still in a queue will stay there.
void Chip::checkForDeadlock() const {
  constexpr size_t maxShown = 8;
  std::string text;
  size_t count = 0;
  for (Agent agent = 0; agent < queues.size(); ++agent) {
    if (queues[agent].tasks.empty() || ++count > maxShown)
      continue;
    const Task &task = queues[agent].tasks.front();
    text += "\n  " + describe(agent, task.instruction);
    if (const auto *wait = std::get_if<Wait>(&instructionOf(task)))
      text += concat(" (for ", std::get<int64_t>(task.operands), ", and it is ",
                     tiles[agent / engineCount].semaphores[wait->semaphore].size(), ")");
    else
      text += concat(" (for the rest of group ", std::get<Box>(task.operands).group, ")");
  }
  if (count != 0)
    fail(concat("deadlock: ", count, count == 1 ? " engine waits" : " engines wait", " for ever",
                text));
}

} // namespace corbel::npu
