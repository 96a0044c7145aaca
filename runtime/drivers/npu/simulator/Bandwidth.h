// Shares the bandwidth of ports, memories and links among the transfers that are under way.
//
// A transfer is a fluid: it needs some cycles of each resource on its path, and uses them all at
// once. The speeds of all transfers, as fractions of what each would have alone, rise together, and
// one stops rising when a resource on its path is full. So two tiles that read DRAM get half of it
// each, unless the port of one takes less, and then the other gets the rest.

#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace corbel::npu {

/// Simulated time. A transfer may end within a cycle.
using Cycles = double;

class Bandwidth {
public:
  /// How long a transfer would take of one resource, if it had all of it.
  struct Demand {
    uint32_t resource;
    Cycles cycles;
  };

  /// A transfer in the background gets only what the others leave.
  enum class Priority : uint8_t { Normal, Background };

  /// Each owner has one transfer at a time.
  Bandwidth(size_t resources, size_t owners) : loads(resources), transfers(owners) {}

  /// Time never goes back, nor past nextEnd(). Some demand is above zero.
  void start(uint32_t owner, std::span<const Demand> demands, Cycles now,
             Priority priority = Priority::Normal);

  /// When the first transfer ends if no other starts; infinity if none is under way.
  Cycles nextEnd();

  /// Goes on to nextEnd(), and returns the owner of the transfer that ends there.
  uint32_t finish();

private:
  struct Transfer {
    /// As fractions of the greatest.
    std::vector<Demand> demands;
    /// At a speed of 1.
    Cycles remaining;
    double speed;
    Priority priority;

    Cycles timeLeft() const { return remaining > 0 ? remaining / speed : 0; }
  };

  struct Load {
    /// The share that is free, and what the transfers that still rise take for each unit of speed.
    double room, wanted;
  };

  void advance(Cycles to);
  void share();
  void fill(Priority priority);

  std::vector<Load> loads;
  std::vector<Transfer> transfers;
  /// Owners.
  std::vector<uint32_t> active, rising;
  uint32_t firstToEnd = 0;
  Cycles time = 0;
  bool isShared = true;
};

} // namespace corbel::npu
