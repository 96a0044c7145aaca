// Vector clocks, and a shadow of memory with a short list of accesses for each 64 bytes.

#include "runtime/drivers/npu/simulator/Races.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace corbel::npu {

RaceDetector::Clock RaceDetector::release(uint16_t agent) {
  ++clocks[agent][agent];
  return clocks[agent];
}

void RaceDetector::meet(std::span<const uint32_t> agents) {
  Clock all(clocks.size());
  for (uint32_t agent : agents)
    join(all, release(agent));
  for (uint32_t agent : agents)
    clocks[agent] = all;
}

void RaceDetector::join(Clock &clock, const Clock &other) {
  std::ranges::transform(clock, other, clock.begin(),
                         [](uint32_t a, uint32_t b) { return std::max(a, b); });
}

void RaceDetector::barrier() {
  for (Clock &clock : clocks)
    std::ranges::fill(clock, 0);
  records.assign(1, Record());
  pages.clear();
  lastPage = nullptr;
}

uint32_t &RaceDetector::firstRecordOf(uintptr_t line) {
  if (!lastPage || lastPage->first != line / pageLines)
    lastPage = &*pages.try_emplace(line / pageLines).first;
  return lastPage->second[line % pageLines];
}

void RaceDetector::touchLine(const Access &access, uintptr_t line, uint64_t mask) {
  const Clock &clock = clocks[access.agent];
  uint32_t &first = firstRecordOf(line), &firstFree = records[0].next;
  for (uint32_t *link = &first; *link != 0;) {
    Record &record = records[*link];
    if (uint64_t common = record.mask & mask) {
      const Access &earlier = record.access;
      bool isOrdered = earlier.agent == access.agent || record.epoch < clock[earlier.agent];
      if (!isOrdered && (earlier.isWrite || access.isWrite))
        throw Race(earlier, access, line * lineBytes + std::countr_zero(common));
      // Whatever would race with the earlier access then races with this one too.
      if (isOrdered && (access.isWrite || !earlier.isWrite))
        record.mask &= ~mask;
    }
    if (record.mask != 0) {
      link = &record.next;
    } else {
      uint32_t dead = std::exchange(*link, record.next);
      record.next = std::exchange(firstFree, dead);
    }
  }

  Record record = {mask, access, clock[access.agent], first};
  if (Record &last = records[first];
      first != 0 && last.access == access && last.epoch == record.epoch) {
    last.mask |= mask;
  } else if (firstFree != 0) {
    first = std::exchange(firstFree, records[firstFree].next);
    records[first] = record;
  } else {
    first = records.size();
    records.push_back(record);
  }
}

void RaceDetector::touchRange(const Access &access, uintptr_t position, size_t bytes) {
  for (uintptr_t end = position + bytes; position < end;) {
    size_t skipped = position % lineBytes, count = std::min(lineBytes - skipped, end - position);
    touchLine(access, position / lineBytes, ~uint64_t{0} >> (lineBytes - count) << skipped);
    position += count;
  }
}

void RaceDetector::touch(const Access &access, const std::byte *first, int64_t elementBytes,
                         int64_t count, int64_t stride) {
  auto position = reinterpret_cast<uintptr_t>(first);
  if (stride == 0 || stride == 1)
    return touchRange(access, position, stride == 0 ? elementBytes : elementBytes * count);
  for (int64_t index = 0; index < count; ++index)
    touchRange(access, position + index * stride * elementBytes, elementBytes);
}

} // namespace corbel::npu
