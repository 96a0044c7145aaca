// Hands out the pages of the cache, and finds those that hold the start of a prompt already.
//
// A full page can be published under its tokens and the page before it, which makes a tree of
// prefixes. Such a page is shared by reference, and keeps its contents when nobody holds it until
// the pool has no blank page left.

#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <span>
#include <vector>

namespace corbel::runtime {

/// A sequence's pages, in order.
struct PageChain {
  std::vector<int32_t> pages;
  /// How many of the first have been published, and the name of the prefix that they hold.
  size_t published = 0;
  uint64_t prefix = 0;
};

class PagePool {
public:
  PagePool(size_t count, size_t pageTokens);

  size_t size() const { return pages.size(); }
  /// The pages that no sequence holds.
  size_t available() const { return blank.size() + idle.size(); }

  /// `count` pages, of which the first hold as much of `reusable` as is known. Nothing if too few
  /// are available.
  std::optional<PageChain> acquire(size_t count, std::span<const int32_t> reusable);
  /// Adds a page, if one is available.
  bool grow(PageChain &chain);
  /// Says that the chain holds these tokens.
  void publish(PageChain &chain, std::span<const int32_t> tokens);
  void release(const PageChain &chain);

private:
  /// The prefix before a page, and its own tokens.
  using Key = std::pair<uint64_t, std::vector<int32_t>>;
  using Index = std::map<Key, int32_t>;

  struct Page {
    size_t holders = 0;
    /// While it is published: its entry, and the name of the prefix that it ends.
    std::optional<Index::iterator> entry;
    uint64_t prefix = 0;
    /// Its place in `idle`, while it is published and not held.
    std::list<int32_t>::iterator place;
  };

  Key keyOf(const PageChain &chain, std::span<const int32_t> tokens) const;
  int32_t takeBlank();

  size_t pageTokens;
  std::vector<Page> pages;
  std::vector<int32_t> blank;
  /// The first has been unused for longest.
  std::list<int32_t> idle;
  Index index;
  uint64_t lastPrefix = 0;
};

} // namespace corbel::runtime
