// Hands out the pages of the cache, and finds those that hold the start of a prompt already.

#include "runtime/generate/PagePool.h"

#include <algorithm>
#include <numeric>

namespace corbel::runtime {

PagePool::PagePool(size_t count, size_t pageTokens)
    : pageTokens(pageTokens), pages(count), blank(count) {
  std::iota(blank.rbegin(), blank.rend(), 0);
}

PagePool::Key PagePool::keyOf(const PageChain &chain, std::span<const int32_t> tokens) const {
  std::span own = tokens.subspan(chain.published * pageTokens, pageTokens);
  return {chain.prefix, {own.begin(), own.end()}};
}

std::optional<PageChain> PagePool::acquire(size_t count, std::span<const int32_t> reusable) {
  PageChain chain;
  chain.pages.reserve(count);
  size_t needed = count;
  for (; chain.published < reusable.size() / pageTokens; ++chain.published) {
    auto found = index.find(keyOf(chain, reusable));
    if (found == index.end())
      break;
    chain.pages.push_back(found->second);
    chain.prefix = pages[found->second].prefix;
    needed -= pages[found->second].holders != 0;
  }
  if (needed > available())
    return std::nullopt;

  for (int32_t shared : chain.pages)
    if (Page &page = pages[shared]; page.holders++ == 0)
      idle.erase(page.place);
  while (chain.pages.size() < count)
    grow(chain);
  return chain;
}

bool PagePool::grow(PageChain &chain) {
  if (available() == 0)
    return false;
  pages[chain.pages.emplace_back(takeBlank())].holders = 1;
  return true;
}

int32_t PagePool::takeBlank() {
  int32_t number = blank.empty() ? idle.front() : blank.back();
  if (std::optional<Index::iterator> &entry = pages[number].entry) {
    // The pages after it can no longer be found, and take their turn like any others.
    index.erase(*entry);
    entry.reset();
    idle.pop_front();
  } else {
    blank.pop_back();
  }
  return number;
}

void PagePool::publish(PageChain &chain, std::span<const int32_t> tokens) {
  for (; chain.published < tokens.size() / pageTokens; ++chain.published) {
    auto [entry, isNew] = index.try_emplace(keyOf(chain, tokens), chain.pages[chain.published]);
    Page &page = pages[entry->second];
    if (isNew) {
      page.entry = entry;
      page.prefix = ++lastPrefix;
    }
    chain.prefix = page.prefix;
  }
}

void PagePool::release(const PageChain &chain) {
  // From the end, so that a prefix outlasts what follows it.
  std::for_each(chain.pages.rbegin(), chain.pages.rend(), [&](int32_t number) {
    Page &page = pages[number];
    if (--page.holders != 0)
      return;
    if (page.entry)
      page.place = idle.insert(idle.end(), number);
    else
      blank.push_back(number);
  });
}

} // namespace corbel::runtime
