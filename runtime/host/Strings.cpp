// Joins, splits and normalises strings.

#include "runtime/host/Families.h"
#include "runtime/support/UTF8.h"

#include <algorithm>
#include <cstring>
#include <unordered_map>
#include <unordered_set>

namespace corbel::runtime::host {
namespace {

class Concatenator final : public Function {
public:
  void run(Call &call) override {
    expect(call.input(0).dims == call.input(1).dims);
    std::ranges::transform(call.read<StringHandle>(0), call.read<StringHandle>(1),
                           call.write<StringHandle>(0, call.input(0).dims).begin(),
                           [&](StringHandle left, StringHandle right) {
                             joined.assign(call.strings[left]).append(call.strings[right]);
                             return call.strings.intern(joined);
                           });
  }

private:
  std::string joined;
};

class Splitter final : public Function {
public:
  explicit Splitter(const artifact::HostT &step) {
    expect(step.texts.size() == 1 && step.integers.size() == 1);
    delimiter = step.texts.front();
    maxSplits = step.integers.front();
  }

  void run(Call &call) override {
    std::span handles = call.read<StringHandle>(0);
    std::span counts = call.write<int64_t>(1, call.input(0).dims);
    pieces.clear();
    int64_t width = 0;
    for (size_t index = 0; index < handles.size(); ++index) {
      text = call.strings[handles[index]]; // A copy, as the table moves when it grows.
      auto add = [&](std::string_view piece) {
        pieces.push_back(call.strings.intern(piece));
        ++counts[index];
      };
      if (delimiter.empty())
        splitAtSpaces(text, add);
      else
        splitAtDelimiter(text, add);
      width = std::max(width, counts[index]);
    }

    dims = call.input(0).dims;
    dims.push_back(width);
    std::span rows = call.write<StringHandle>(0, dims);
    auto next = pieces.begin();
    for (size_t index = 0; index < counts.size(); ++index)
      next = std::ranges::copy_n(next, counts[index], rows.subspan(index * width).begin()).in;
  }

private:
  /// Unicode's White_Space.
  static bool isSpace(std::optional<char32_t> character) {
    constexpr std::u32string_view others = U" \x85\xa0\x1680\x2028\x2029\x202f\x205f\x3000";
    char32_t code = character.value_or(0);
    return (code >= '\t' && code <= '\r') || (code >= 0x2000 && code <= 0x200a) ||
           std::ranges::count(others, code) != 0;
  }

  template <typename Add> void splitAtSpaces(std::string_view rest, Add add) const {
    const char *begin = nullptr, *end = nullptr;
    for (int64_t splits = 0; !rest.empty();) {
      const char *here = rest.data();
      if (isSpace(takeCharacter(rest)))
        continue;
      if (begin && here != end && splits != maxSplits) {
        add({begin, end});
        ++splits;
        begin = nullptr;
      }
      begin = begin ? begin : here;
      end = rest.data();
    }
    if (begin)
      add({begin, end});
  }

  template <typename Add> void splitAtDelimiter(std::string_view rest, Add add) const {
    for (int64_t splits = 0; splits != maxSplits; ++splits) {
      // Unlike string_view::find, this takes linear time.
      const void *found = memmem(rest.data(), rest.size(), delimiter.data(), delimiter.size());
      if (!found)
        break;
      size_t length = static_cast<const char *>(found) - rest.data();
      add(rest.substr(0, length));
      rest.remove_prefix(length + delimiter.size());
    }
    add(rest);
  }

  std::string_view delimiter;
  /// Negative for no limit.
  int64_t maxSplits;
  std::string text;
  std::vector<StringHandle> pieces;
  std::vector<int64_t> dims;
};

/// Replaces characters one for one. The compiler supplies the pairs, so that a result depends on no
/// locale or table of the machine that runs it.
class CharacterMap {
public:
  CharacterMap() = default;
  explicit CharacterMap(std::span<const int64_t> pairs) {
    for (; pairs.size() >= 2; pairs = pairs.subspan(2)) {
      expect(isCharacter(pairs[1]));
      replacements.emplace(pairs[0], pairs[1]);
    }
  }

  /// Valid until the next call. Bytes that are not UTF-8 stay as they are.
  const std::string &operator()(std::string_view text) {
    result.clear();
    while (!text.empty()) {
      char byte = text.front();
      if (std::optional<char32_t> code = takeCharacter(text)) {
        auto found = replacements.find(*code);
        appendCharacter(result, found == replacements.end() ? *code : found->second);
      } else {
        result += byte;
      }
    }
    return result;
  }

private:
  std::unordered_map<char32_t, char32_t> replacements;
  std::string result;
};

class Normalizer final : public Function {
public:
  explicit Normalizer(const artifact::HostT &step) {
    std::span integers = step.integers;
    expect(!integers.empty() && static_cast<size_t>(integers[0]) < integers.size());
    fold = CharacterMap(integers.subspan(1, integers[0]));
    change = CharacterMap(integers.subspan(1 + integers[0]));
    for (const std::string &word : step.texts)
      stopWords.insert(fold(word));
  }

  void run(Call &call) override {
    kept.clear();
    for (StringHandle handle : call.read<StringHandle>(0))
      if (stopWords.empty() || !stopWords.contains(fold(call.strings[handle])))
        kept.push_back(call.strings.intern(change(call.strings[handle])));
    // If all are dropped, one empty string remains.
    int64_t count = std::max<int64_t>(std::ssize(kept), 1);
    std::ranges::copy(kept, call.write<StringHandle>(0, std::array{count}).begin());
  }

private:
  CharacterMap fold, change;
  std::unordered_set<std::string> stopWords;
  std::vector<StringHandle> kept;
};

} // namespace

std::unique_ptr<Function> createConcatenator(const artifact::HostT &step) {
  return std::make_unique<Concatenator>();
}

std::unique_ptr<Function> createSplitter(const artifact::HostT &step) {
  return std::make_unique<Splitter>(step);
}

std::unique_ptr<Function> createNormalizer(const artifact::HostT &step) {
  return std::make_unique<Normalizer>(step);
}

} // namespace corbel::runtime::host
