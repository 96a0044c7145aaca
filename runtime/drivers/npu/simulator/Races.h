// Finds two accesses to one byte, of which one writes, that nothing puts in order.
//
// An agent's accesses are in order. So is what it did before it released a clock with what another
// does after acquiring that clock. This does not look at time: a missing wait is found even when
// the data happens to arrive early enough.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <span>
#include <unordered_map>
#include <vector>

namespace corbel::npu {

class RaceDetector {
public:
  /// A vector clock: for each agent, how many of its epochs are known to be over.
  using Clock = std::vector<uint32_t>;

  struct Access {
    uint16_t agent;
    bool isWrite;
    /// For the message.
    uint32_t instruction;

    bool operator==(const Access &) const = default;
  };

  struct Race : std::exception {
    Race(Access earlier, Access later, uintptr_t address)
        : earlier(earlier), later(later), address(address) {}

    Access earlier, later;
    uintptr_t address;
  };

  explicit RaceDetector(size_t agents) : clocks(agents, Clock(agents)) {}

  Clock release(uint16_t agent);
  void acquire(uint16_t agent, const Clock &clock) { join(clocks[agent], clock); }
  /// Each releases a clock, and acquires those of all.
  void meet(std::span<const uint32_t> agents);

  static void join(Clock &clock, const Clock &other);

  /// Records an access to bytes of the host's memory, which stand for the machine's: `count`
  /// elements,
  /// `stride` elements apart. Throws a Race.
  void touch(const Access &access, const std::byte *first, int64_t elementBytes, int64_t count,
             int64_t stride);

  /// All that has happened comes before all that will.
  void barrier();

private:
  static constexpr size_t lineBytes = 64, pageLines = 256;

  /// An access to some bytes of a line that no later one has made redundant.
  struct Record {
    uint64_t mask;
    Access access;
    uint32_t epoch;
    /// The line's next record, or 0.
    uint32_t next;
  };

  void touchRange(const Access &access, uintptr_t position, size_t bytes);
  void touchLine(const Access &access, uintptr_t line, uint64_t mask);
  uint32_t &firstRecordOf(uintptr_t line);

  std::vector<Clock> clocks;
  /// Record 0 is not used, and heads the list of free ones.
  std::vector<Record> records = {Record()};
  std::unordered_map<uintptr_t, std::array<uint32_t, pageLines>> pages;
  decltype(pages)::value_type *lastPage = nullptr;
};

} // namespace corbel::npu
