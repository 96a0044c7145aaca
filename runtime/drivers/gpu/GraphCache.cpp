// The graphs of the work that a queue repeats.

#include "runtime/drivers/gpu/GraphCache.h"

#include <algorithm>
#include <utility>

namespace corbel::runtime::gpu {

static size_t hashOf(GraphCache::Key key) {
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char *>(key.data()), key.size_bytes()});
}

GraphCache::Entry &GraphCache::stalest() {
  return *std::ranges::min_element(entries, {},
                                   [](const Entry &entry) { return entry.latest.time; });
}

GraphCache::Lookup GraphCache::find(Key key) {
  Use use = {hashOf(key), ++clock};
  for (Entry &entry : entries)
    if (entry.latest.hash == use.hash && std::ranges::equal(entry.key, key)) {
      entry.latest = use;
      return {.graph = entry.graph.get()};
    }

  auto *miss = std::ranges::find(misses, use.hash, &Use::hash);
  if (miss == misses.end()) {
    misses[nextMiss++ % misses.size()] = use;
    return {};
  }
  uint64_t previous = std::exchange(miss->time, use.time);
  return {.isRepeated = !isFull() || stalest().latest.time < previous};
}

void GraphCache::insert(Key key, Owned<GraphExec> graph) {
  Entry entry = {{hashOf(key), clock}, {key.begin(), key.end()}, std::move(graph)};
  (isFull() ? stalest() : entries.emplace_back()) = std::move(entry);
}

} // namespace corbel::runtime::gpu
