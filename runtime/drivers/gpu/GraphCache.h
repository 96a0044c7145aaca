// The graphs of the work that a queue repeats.
//
// Building a graph costs as much as launching its work several times over. So work gets one only
// when it comes a second time, and takes another's place only if that has lain unused since the
// first. A cycle through more shapes than fit then keeps its graphs, and does not churn them.

#pragma once

#include "runtime/drivers/gpu/GPU.h"

#include <array>

namespace corbel::runtime::gpu {

class GraphCache {
public:
  /// As many as the arena has layouts.
  static constexpr size_t capacity = 64;

  /// All that the work depends on: kernels, grids, arguments and addresses.
  using Key = std::span<const uint64_t>;

  struct Lookup {
    /// Null if there is none.
    GraphExec graph = nullptr;
    /// If so, whether it deserves one.
    bool isRepeated = false;
  };

  /// Counts as a use. It allocates nothing.
  Lookup find(Key key);

  bool isFull() const { return entries.size() == capacity; }

  /// If it is full, this destroys the graph that was used longest ago.
  void insert(Key key, Owned<GraphExec> graph);

  void clear() { entries.clear(); }

private:
  struct Use {
    size_t hash = 0;
    /// The value of `clock`; 0 is never.
    uint64_t time = 0;
  };

  struct Entry {
    Use latest;
    std::vector<uint64_t> key;
    Owned<GraphExec> graph;
  };

  Entry &stalest();

  uint64_t clock = 0;
  std::vector<Entry> entries;
  /// The latest work that had no graph. More are remembered than can be kept, so that a long cycle
  /// still fills the cache.
  std::array<Use, 4 * capacity> misses;
  size_t nextMiss = 0;
};

} // namespace corbel::runtime::gpu
