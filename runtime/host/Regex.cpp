// Matches texts against a compiled regular expression, by following all its paths at once. That
// takes O(text × program) time at worst, and no stack.

#include "runtime/host/Families.h"
#include "runtime/host/RegexProgram.h"
#include "runtime/support/UTF8.h"

#include <algorithm>
#include <utility>

namespace corbel::runtime::host {
namespace {

using namespace regex;

bool isWordCharacter(char c) {
  return (c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z') || c == '_';
}

int64_t conditionsAt(std::string_view text, size_t position) {
  bool isStart = position == 0, isEnd = position == text.size();
  char before = isStart ? '\n' : text[position - 1], after = isEnd ? '\n' : text[position];
  return (isStart ? TextStart : 0) | (isEnd ? TextEnd : 0) | (before == '\n' ? LineStart : 0) |
         (after == '\n' ? LineEnd : 0) |
         (isWordCharacter(before) != isWordCharacter(after) ? WordBoundary : NoWordBoundary);
}

class RegexMatcher final : public Function {
public:
  explicit RegexMatcher(std::span<const int64_t> integers) {
    expect(!integers.empty() && integers[0] > 0 && integers[0] <= (std::ssize(integers) - 1) / 3);
    int64_t count = integers[0];
    bounds = integers.subspan(1 + 3 * count);
    for (int64_t at = 0; at < count; ++at) {
      const int64_t *fields = &integers[1 + 3 * at];
      auto [operation, a, b] =
          program.emplace_back(Instruction{Operation(fields[0]), fields[1], fields[2]});
      expect((operation == Operation::Accept) == (at + 1 == count));
      if (operation == Operation::Consume)
        expect(0 <= a && a <= b && b <= std::ssize(bounds));
      if (operation == Operation::Fork)
        expect(std::min(a, b) >= -at && std::max(a, b) < count - at);
    }
    visits.resize(count);
  }

  void run(Call &call) override {
    std::ranges::transform(call.read<StringHandle>(0),
                           call.write<bool>(0, call.input(0).dims).begin(),
                           [&](StringHandle handle) { return matches(call.strings[handle]); });
  }

private:
  bool matches(std::string_view text) {
    pending.assign(1, 0);
    for (std::string_view rest = text;;) {
      spread(conditionsAt(text, text.size() - rest.size()));
      if (rest.empty())
        return visits.back() == round;
      std::optional<char32_t> character = takeCharacter(rest);
      if (!character || consumers.empty())
        return false;
      for (int64_t at : consumers) {
        std::span set = bounds.subspan(program[at].a, program[at].b - program[at].a);
        if ((std::ranges::upper_bound(set, int64_t{*character}) - set.begin()) % 2 != 0)
          pending.push_back(at + 1);
      }
    }
  }

  /// Finds the consumers that the pending instructions lead to without taking a character.
  void spread(int64_t conditions) {
    ++round;
    consumers.clear();
    while (!pending.empty()) {
      int64_t at = pending.back();
      pending.pop_back();
      if (std::exchange(visits[at], round) == round)
        continue;
      auto [operation, a, b] = program[at];
      if (operation == Operation::Consume) {
        consumers.push_back(at);
      } else if (operation == Operation::Fork) {
        pending.push_back(at + a);
        pending.push_back(at + b);
      } else if (operation == Operation::Assert && (conditions & a) != 0) {
        pending.push_back(at + 1);
      }
    }
  }

  std::vector<Instruction> program;
  std::span<const int64_t> bounds;
  /// For each instruction, the latest round that reached it.
  std::vector<uint64_t> visits;
  uint64_t round = 0;
  std::vector<int64_t> pending, consumers;
};

} // namespace

std::unique_ptr<Function> createRegexMatcher(const artifact::HostT &step) {
  return std::make_unique<RegexMatcher>(step.integers);
}

} // namespace corbel::runtime::host
