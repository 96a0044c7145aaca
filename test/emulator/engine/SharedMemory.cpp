// Keeps the marks on shared memory, and puts races into words.

#include "test/emulator/engine/SharedMemory.h"

#include "test/emulator/engine/Fault.h"
#include "test/emulator/engine/GlobalMemory.h"

#include <algorithm>
#include <array>
#include <bit>

namespace corbel::emulator {

/// There are 1,716 ways to set six of the low thirteen bits.
static const auto marks = [] {
  std::array<uint16_t, 1024> marks;
  uint16_t next = 0;
  for (uint16_t &mark : marks) {
    while (std::popcount(next) != 6)
      ++next;
    mark = next++;
  }
  return marks;
}();

SharedMemory::Mark SharedMemory::markOf(unsigned thread) {
  return marks.at(thread) * Mark{0x0001'0001'0001'0001};
}

template <typename T> static void fill(std::vector<T> &all, int byte) {
  if (!all.empty())
    std::memset(all.data(), byte, all.size() * sizeof(T));
}

void SharedMemory::reset() {
  fill(bytes, poison);
  copiesInFlight = 0;
  passBarrier();
}

void SharedMemory::passBarrier() {
  fill(readers, 0);
  if (copiesInFlight == 0)
    return fill(writers, 0);
  // Copies move whole words, so a tail of fewer than four bytes is never in flight.
  size_t at = 0;
  for (; at + 4 <= writers.size(); at += 4) {
    Mark four;
    std::memcpy(&four, &writers[at], sizeof four);
    four &= inFlight * Mark{0x0001'0001'0001'0001};
    std::memcpy(&writers[at], &four, sizeof four);
  }
  std::fill(writers.begin() + at, writers.end(), 0);
}

void SharedMemory::beginCopy(uint32_t address, uint32_t size, Mark mark) {
  write(address, size, mark);
  std::fill_n(&writers[address - base], size, inFlight);
  ++copiesInFlight;
}

std::byte *SharedMemory::endCopy(uint32_t address, uint32_t size, Mark mark) {
  std::fill_n(&writers[address - base], size, static_cast<uint16_t>(mark));
  --copiesInFlight;
  return &bytes[address - base];
}

void SharedMemory::reportBounds(uint32_t offset, uint32_t size) const {
  throw Fault("out of bounds: ", size, " bytes at offset ", static_cast<int32_t>(offset),
              " of shared memory of ", bytes.size());
}

void SharedMemory::reportRace(uint32_t offset, uint32_t size, Mark mark, bool isWrite) const {
  auto isForeign = [&](uint16_t others) { return (others & ~mark) != 0; };
  while (--size && !isForeign(writers[offset]) && !(isWrite && isForeign(readers[offset])))
    ++offset;
  std::string access = concat(isWrite ? "write" : "read", " of shared byte ", offset);
  if (writers[offset] & inFlight)
    throw Fault("missing wait: ", access, ", to which an asynchronous copy is in flight");
  bool written = isForeign(writers[offset]);
  auto only = std::ranges::find(marks, (written ? writers : readers)[offset]);
  throw Fault("missing barrier: ", access, ", which ",
              only == marks.end() ? "other threads" : concat("thread ", only - marks.begin()),
              written ? " wrote" : " read", " since the last barrier");
}

} // namespace corbel::emulator
