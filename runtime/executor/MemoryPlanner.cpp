// Packs buffers with known lifetimes into one arena.

#include "runtime/executor/MemoryPlanner.h"

#include "runtime/support/Alignment.h"
#include "runtime/support/Error.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <set>

namespace corbel::runtime {
namespace {

/// Beyond any address space, and far from overflow.
constexpr uint64_t maxArenaBytes = uint64_t{1} << 60;

/// A step frees a few buffers. Holes older than this many have left the cache or been passed over.
constexpr size_t recentHoles = 4;

/// A buffer leaves a recent hole alone if that is this many times its size: a small, long-lived
/// buffer would spoil the hole for the next large one, and gains little from the cache.
constexpr uint64_t maxHoleRatio = 16;

class ArenaBlock {
public:
  uint64_t size() const { return top; }

  /// None if the block would have to grow past `capacity`.
  std::optional<uint64_t> allocate(uint64_t bytes, uint64_t capacity) {
    auto found = findHole(bytes);
    if (found == holes.end())
      return grow(bytes, capacity);
    Hole hole = remove(found);
    uint64_t offset = hole.isWarmAtEnd ? hole.end - bytes : hole.begin;
    if (hole.isWarmAtEnd)
      hole.end -= bytes;
    else
      hole.begin += bytes;
    if (hole.size() != 0)
      insert(hole);
    return offset;
  }

  void release(uint64_t offset, uint64_t bytes) {
    Hole hole = {.begin = offset, .end = offset + bytes, .time = ++clock};
    if (auto next = holes.find(hole.end); next != holes.end())
      hole.end = remove(next).end;
    if (auto previous = holeEndingAt(offset); previous != holes.end())
      hole.begin = remove(previous).begin;
    hole.isWarmAtEnd = offset - hole.begin > hole.end - (offset + bytes);
    insert(hole);
  }

private:
  struct Hole {
    uint64_t begin, end;
    /// When a part of it was last freed, and which end is nearer to that part.
    uint64_t time;
    bool isWarmAtEnd;

    uint64_t size() const { return end - begin; }
  };
  using Iterator = std::map<uint64_t, Hole>::iterator;

  /// A recent hole, or else the tightest.
  Iterator findHole(uint64_t bytes) {
    auto recent = beginByTime.rbegin();
    for (size_t n = 0; n < std::min(recentHoles, beginByTime.size()); ++n, ++recent) {
      auto hole = holes.find(recent->second);
      if (hole->second.size() >= bytes && hole->second.size() / maxHoleRatio < bytes)
        return hole;
    }
    auto tightest = sizesAndBegins.lower_bound({bytes, 0});
    return tightest == sizesAndBegins.end() ? holes.end() : holes.find(tightest->second);
  }

  Iterator holeEndingAt(uint64_t offset) {
    auto next = holes.lower_bound(offset);
    bool touches = next != holes.begin() && std::prev(next)->second.end == offset;
    return touches ? std::prev(next) : holes.end();
  }

  std::optional<uint64_t> grow(uint64_t bytes, uint64_t capacity) {
    auto last = holeEndingAt(top);
    uint64_t offset = last == holes.end() ? top : last->second.begin;
    if (bytes > maxArenaBytes - offset)
      throw Error(CORBEL_ERROR_RESOURCES, "out of memory: these shapes need more than ",
                  formatBytes(maxArenaBytes));
    if (offset + bytes > capacity)
      return std::nullopt;
    if (last != holes.end())
      remove(last);
    top = offset + bytes;
    return offset;
  }

  void insert(const Hole &hole) {
    holes.emplace(hole.begin, hole);
    beginByTime.emplace(hole.time, hole.begin);
    sizesAndBegins.emplace(hole.size(), hole.begin);
  }

  Hole remove(Iterator position) {
    Hole hole = position->second;
    holes.erase(position);
    beginByTime.erase(hole.time);
    sizesAndBegins.erase({hole.size(), hole.begin});
    return hole;
  }

  /// By their beginning. No two touch.
  std::map<uint64_t, Hole> holes;
  std::map<uint64_t, uint64_t> beginByTime;
  std::set<std::pair<uint64_t, uint64_t>> sizesAndBegins;
  uint64_t top = 0;
  uint64_t clock = 0;
};

} // namespace

ArenaLayout planArena(std::span<const LiveBuffer> buffers, uint64_t maxBlockBytes) {
  std::vector<size_t> births(buffers.size());
  std::iota(births.begin(), births.end(), 0);
  std::erase_if(births, [&](size_t index) { return buffers[index].bytes == 0; });
  std::vector<size_t> deaths = births;
  // Within a step, the largest buffer chooses first.
  std::ranges::sort(births, {}, [&](size_t index) {
    return std::tuple(buffers[index].firstStep, ~buffers[index].bytes, index);
  });
  std::ranges::sort(deaths, {},
                    [&](size_t index) { return std::pair(buffers[index].lastStep, index); });

  auto paddedSize = [&](size_t index) { return alignUp(buffers[index].bytes, bufferAlignment); };
  auto isOversized = [&](size_t index) { return paddedSize(index) > maxBlockBytes; };

  std::vector<ArenaBlock> blocks(1);
  auto allocate = [&](uint64_t bytes) -> ArenaLayout::Place {
    for (size_t block = 0;; ++block) {
      if (block == blocks.size())
        blocks.emplace_back();
      if (std::optional<uint64_t> offset = blocks[block].allocate(bytes, maxBlockBytes))
        return {block, *offset};
    }
  };
  ArenaLayout layout;
  layout.places.resize(buffers.size());
  std::erase_if(deaths, isOversized);
  auto death = deaths.begin();
  for (size_t index : births) {
    if (isOversized(index))
      continue;
    for (; buffers[*death].lastStep < buffers[index].firstStep; ++death)
      blocks[layout.places[*death].block].release(layout.places[*death].offset, paddedSize(*death));
    layout.places[index] = allocate(paddedSize(index));
  }

  for (const ArenaBlock &block : blocks)
    layout.blockBytes.push_back(block.size());
  for (size_t index : births)
    if (isOversized(index)) {
      layout.places[index] = {layout.blockBytes.size(), 0};
      layout.blockBytes.push_back(buffers[index].bytes);
    }
  return layout;
}

} // namespace corbel::runtime
