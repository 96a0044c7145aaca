// Collectives as transfers that share the chips' ports.

#include "runtime/drivers/npu/simulator/Links.h"

#include "runtime/drivers/npu/simulator/Integers.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace corbel::npu {

std::vector<Cycles> exchange(const Machine &machine, std::span<const Cycles> ready, int64_t bytes) {
  auto chips = static_cast<uint32_t>(ready.size());
  std::vector<Cycles> done(ready.begin(), ready.end());
  if (bytes == 0)
    return done;
  Bandwidth ports(2 * chips, chips * chips);
  auto deliverBefore = [&](Cycles time) {
    while (ports.nextEnd() < time) {
      Cycles arrival = ports.nextEnd() + machine.cycles(machine.chips.linkLatencySeconds);
      Cycles &receiver = done[ports.finish() % chips];
      receiver = std::max(receiver, arrival);
    }
  };

  std::vector<uint32_t> senders(chips);
  std::iota(senders.begin(), senders.end(), 0);
  std::ranges::sort(senders, {}, [&](uint32_t chip) { return ready[chip]; });
  Cycles alone = static_cast<double>(bytes) / machine.linkBytesPerCycle();
  for (uint32_t from : senders) {
    deliverBefore(ready[from]);
    for (uint32_t to = 0; to < chips; ++to)
      if (to != from)
        ports.start(from * chips + to,
                    std::array<Bandwidth::Demand, 2>{{{from, alone}, {chips + to, alone}}},
                    ready[from]);
  }
  deliverBefore(INFINITY);
  return done;
}

std::vector<Cycles> allReduce(const Machine &machine, std::span<const Cycles> ready,
                              int64_t bytes) {
  int64_t share = ceilDivide(bytes, std::ssize(ready));
  std::vector<Cycles> once = exchange(machine, ready, bytes);
  std::vector<Cycles> twice = exchange(machine, exchange(machine, ready, share), share);
  return std::ranges::max(once) <= std::ranges::max(twice) ? once : twice;
}

} // namespace corbel::npu
