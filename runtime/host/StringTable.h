// The strings of a run. Tensors hold their numbers, which are equal only if the strings are.

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace corbel::runtime {

using StringHandle = int32_t;

class StringTable {
public:
  /// The constants are all different, and keep their positions. Number 0 is the empty string.
  explicit StringTable(std::span<const std::string> constants);

  /// Forgets all but the constants, and keeps the memory.
  void reset();

  /// `string` must not lie in the table.
  StringHandle intern(std::string_view string);

  bool contains(StringHandle handle) const { return static_cast<size_t>(handle) < size(); }

  /// Followed by a zero byte, and valid until the next intern(). Throws if there is no such string.
  std::string_view operator[](StringHandle handle) const;

private:
  static constexpr StringHandle vacant = -1;

  size_t size() const { return starts.size() - 1; }
  StringHandle &bucketFor(std::string_view string);

  std::string text;
  /// Where each string starts in `text`, and then its end.
  std::vector<size_t> starts = {0};
  size_t constantCount;
  /// Linear probing, in a power of two of buckets that are at most half full.
  std::vector<StringHandle> buckets = {vacant, vacant};
};

} // namespace corbel::runtime
