// Counts bank conflicts and wasted sectors, by NVIDIA's rules, for each instruction of a wave.

#pragma once

#include "test/emulator/engine/Site.h"

#include <map>
#include <tuple>
#include <vector>

namespace corbel::emulator {

struct Traffic {
  struct Global {
    /// Distinct bytes that an instruction asked for, and those of the 32-byte sectors it touched.
    uint64_t used = 0, fetched = 0;
  };
  struct Part {
    uint64_t sharedInstructions = 0;
    /// Passes through the banks beyond those that the instructions' widths need.
    uint64_t bankConflicts = 0;
    Global loads, stores;
  };
  Part inLoops, outsideLoops;
};

/// Lanes run one after another, so their accesses are collected until the wave is together again.
class TrafficRecorder {
public:
  explicit TrafficRecorder(Traffic &totals) : totals(totals) {}

  /// `width` is what one machine instruction moves: a longer access takes several.
  void record(const Site &site, Iteration iteration, Access access, unsigned lane, uint64_t address,
              uint32_t size, uint32_t width);

  /// Adds what has been recorded to the totals.
  void flush();

  struct Request {
    unsigned lane;
    uint64_t address;
    uint32_t size;
  };

private:
  using Instruction = std::tuple<const Site *, Iteration, Access, /*piece=*/uint32_t>;

  Traffic &totals;
  std::map<Instruction, std::vector<Request>> requests;
};

} // namespace corbel::emulator
