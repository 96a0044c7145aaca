// The rules of shared memory's banks and of global memory's sectors.

#include "test/emulator/engine/Traffic.h"

#include <algorithm>
#include <array>
#include <bit>

namespace corbel::emulator {

using Requests = std::vector<TrafficRecorder::Request>;

/// A pass serves one word from each bank, to any number of lanes. Lanes compete only within a
/// phase: a warp for accesses of up to 4 bytes, half of one for 8, and a quarter for 16. The eight
/// rows of one of ldmatrix's matrices are such a quarter.
static uint64_t countConflicts(const Requests &requests) {
  constexpr unsigned banks = 32, wordBytes = 4;
  std::map<unsigned, std::vector<uint64_t>> phases;
  for (auto [lane, address, size] : requests) {
    unsigned words = (size + wordBytes - 1) / wordBytes;
    for (unsigned i = 0; i < words; ++i)
      phases[lane / (banks / std::bit_ceil(words))].push_back(address / wordBytes + i);
  }
  uint64_t conflicts = 0;
  for (auto &[phase, words] : phases) {
    std::ranges::sort(words);
    words.erase(std::unique(words.begin(), words.end()), words.end());
    std::array<unsigned, banks> passes{};
    for (uint64_t word : words)
      ++passes[word % banks];
    conflicts += std::ranges::max(passes) - 1;
  }
  return conflicts;
}

static void countSectors(const Requests &requests, Traffic::Global &totals) {
  constexpr unsigned sectorBytes = 32;
  std::map<uint64_t, uint32_t> usedBytes;
  // A request is aligned to its width, so it lies within one sector.
  for (auto [lane, address, size] : requests)
    usedBytes[address / sectorBytes] |= ((1u << size) - 1) << address % sectorBytes;
  for (auto [sector, used] : usedBytes) {
    totals.used += std::popcount(used);
    totals.fetched += sectorBytes;
  }
}

void TrafficRecorder::record(const Site &site, Iteration iteration, Access access, unsigned lane,
                             uint64_t address, uint32_t size, uint32_t width) {
  for (uint32_t at = 0; at < size; at += width)
    requests[{&site, iteration, access, at}].push_back(
        {lane, address + at, std::min(width, size - at)});
}

void TrafficRecorder::flush() {
  for (const auto &[instruction, lanes] : requests) {
    auto [site, iteration, access, piece] = instruction;
    Traffic::Part &part = site->isInLoop ? totals.inLoops : totals.outsideLoops;
    if (access == Access::Shared) {
      ++part.sharedInstructions;
      part.bankConflicts += countConflicts(lanes);
    } else {
      countSectors(lanes, access == Access::GlobalLoad ? part.loads : part.stores);
    }
  }
  requests.clear();
}

} // namespace corbel::emulator
