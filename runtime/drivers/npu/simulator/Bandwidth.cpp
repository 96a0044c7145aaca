// Max-min fair sharing, by progressive filling.

#include "runtime/drivers/npu/simulator/Bandwidth.h"

#include <algorithm>
#include <cmath>

namespace corbel::npu {

void Bandwidth::start(uint32_t owner, std::span<const Demand> demands, Cycles now,
                      Priority priority) {
  advance(now);
  Transfer &transfer = transfers[owner];
  transfer.remaining = std::ranges::max(demands, {}, &Demand::cycles).cycles;
  transfer.priority = priority;
  transfer.demands.clear();
  for (auto [resource, cycles] : demands)
    if (cycles > 0)
      transfer.demands.push_back({resource, cycles / transfer.remaining});
  active.push_back(owner);
  isShared = false;
}

Cycles Bandwidth::nextEnd() {
  if (active.empty())
    return INFINITY;
  share();
  return time + transfers[firstToEnd].timeLeft();
}

uint32_t Bandwidth::finish() {
  advance(nextEnd());
  std::erase(active, firstToEnd);
  isShared = false;
  return firstToEnd;
}

void Bandwidth::advance(Cycles to) {
  if (to > time && !active.empty()) {
    share();
    for (uint32_t owner : active) {
      Transfer &transfer = transfers[owner];
      transfer.remaining = std::max(0.0, transfer.remaining - (to - time) * transfer.speed);
    }
  }
  time = to;
}

void Bandwidth::share() {
  if (isShared)
    return;
  isShared = true;
  for (uint32_t owner : active)
    for (const Demand &demand : transfers[owner].demands)
      loads[demand.resource].room = 1;
  fill(Priority::Normal);
  fill(Priority::Background);
  firstToEnd =
      std::ranges::min(active, {}, [&](uint32_t owner) { return transfers[owner].timeLeft(); });
}

void Bandwidth::fill(Priority priority) {
  auto forEachDemand = [&](auto action) {
    for (uint32_t owner : rising)
      for (const Demand &demand : transfers[owner].demands)
        action(loads[demand.resource], demand.cycles);
  };
  rising = active;
  std::erase_if(rising, [&](uint32_t owner) { return transfers[owner].priority != priority; });
  while (!rising.empty()) {
    forEachDemand([](Load &load, double) { load.wanted = 0; });
    forEachDemand([](Load &load, double weight) { load.wanted += weight; });
    double speed = INFINITY;
    forEachDemand([&](Load &load, double) { speed = std::min(speed, load.room / load.wanted); });

    // Resources that fill together, but for rounding, are settled in one round.
    constexpr double tolerance = 1 + 1e-9;
    auto settled = std::ranges::partition(rising, [&](uint32_t owner) {
      return std::ranges::all_of(transfers[owner].demands, [&](const Demand &demand) {
        return loads[demand.resource].room / loads[demand.resource].wanted > speed * tolerance;
      });
    });
    for (uint32_t owner : settled) {
      transfers[owner].speed = speed;
      for (auto [resource, weight] : transfers[owner].demands)
        loads[resource].room = std::max(0.0, loads[resource].room - weight * speed);
    }
    rising.erase(settled.begin(), settled.end());
  }
}

} // namespace corbel::npu
