// Compiles a regular expression in RE2's syntax for the runtime's matcher, by Thompson's
// construction. Only whether the whole text matches is asked, so captures and greed do not matter.

#include "compiler/import/operators/Regex.h"

#include "compiler/import/Error.h"
#include "runtime/host/RegexProgram.h"
#include "runtime/support/UTF8.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

#include <unicode/uniset.h>

using namespace corbel::runtime::host::regex;
using icu::UnicodeSet;
using llvm::StringRef;

namespace corbel::importer {
namespace {

/// RE2's own limits.
constexpr int64_t maxRepeats = 1000;
constexpr int maxDepth = 1000;
/// Of instructions, and of the bounds of sets: above what RE2's default memory budget allows.
constexpr int64_t maxSize = 1'000'000;

/// Goes on after its last instruction. Forks are relative, so a fragment can be copied.
struct Fragment : std::vector<Instruction> {
  using vector::vector;

  int64_t length() const { return std::ssize(*this); }

  void append(const Fragment &other) {
    check(length() + other.length() <= maxSize, "the pattern is too large");
    insert(end(), other.begin(), other.end());
  }
};

Instruction forkTo(int64_t a, int64_t b) { return {Operation::Fork, a, b}; }

Fragment anyOf(const std::vector<Fragment> &choices) {
  int64_t end = -2;
  for (const Fragment &choice : choices)
    end += choice.length() + 2;
  Fragment result;
  for (const Fragment &choice : llvm::drop_end(choices)) {
    result.push_back(forkTo(1, choice.length() + 2));
    result.append(choice);
    result.push_back(forkTo(end - result.length(), end - result.length()));
  }
  result.append(choices.back());
  return result;
}

struct Repeats {
  int64_t least;
  std::optional<int64_t> most;
};

Fragment repeat(const Fragment &body, Repeats repeats) {
  Fragment result;
  for (int64_t count = 0; count < repeats.least; ++count)
    result.append(body);
  if (!repeats.most && repeats.least == 0) {
    result.push_back(forkTo(1, body.length() + 2));
    result.append(body);
  }
  if (!repeats.most)
    result.push_back(forkTo(-body.length(), 1));
  for (int64_t left = repeats.most.value_or(0) - repeats.least; left > 0; --left) {
    result.push_back(forkTo(1, left * (body.length() + 1)));
    result.append(body);
  }
  return result;
}

/// The classes that Perl and POSIX name. They hold only ASCII.
std::optional<UnicodeSet> asciiClass(StringRef name) {
  StringRef ranges = llvm::StringSwitch<StringRef>(name)
                         .Case("alnum", "09AZaz")
                         .Case("alpha", "AZaz")
                         .Case("ascii", {"\0\x7f", 2})
                         .Case("blank", "\t\t  ")
                         .Case("cntrl", {"\0\x1f\x7f\x7f", 4})
                         .Case("digit", "09")
                         .Case("graph", "!~")
                         .Case("lower", "az")
                         .Case("print", " ~")
                         .Case("punct", "!/:@[`{~")
                         .Case("space", "\t\r  ")
                         .Case("upper", "AZ")
                         .Case("word", "09AZaz__")
                         .Case("xdigit", "09AFaf")
                         .Default("");
  UnicodeSet set;
  for (size_t at = 0; at < ranges.size(); at += 2)
    set.add(ranges[at], ranges[at + 1]);
  return ranges.empty() ? std::nullopt : std::optional(set);
}

/// A general category, such as Lu, or a script, such as Greek.
UnicodeSet unicodeClass(StringRef name) {
  if (name == "Any")
    return {0, runtime::maxCodePoint};
  for (const char *property : {"General_Category", "Script"}) {
    UnicodeSet set;
    UErrorCode status = U_ZERO_ERROR;
    set.applyPropertyAlias(property, icu::UnicodeString::fromUTF8(name), status);
    if (U_SUCCESS(status) && !name.empty())
      return name == "C" ? set.removeAll(unicodeClass("Cn")) : set; // RE2 omits the unassigned.
  }
  fail("the pattern names the unknown class {0}", quote(name));
}

class Compiler {
public:
  explicit Compiler(StringRef pattern) : rest(pattern) {}

  std::vector<int64_t> compile() {
    Fragment program = alternatives(0);
    check(rest.empty(), "the pattern has a `)` that closes nothing");
    program.push_back({Operation::Accept});
    std::vector<int64_t> integers = {program.length()};
    for (auto [operation, a, b] : program)
      integers.insert(integers.end(), {static_cast<int64_t>(operation), a, b});
    llvm::append_range(integers, bounds);
    return integers;
  }

private:
  struct Flags {
    bool ignoresCase = false, isMultiLine = false, dotTakesNewline = false;
  };

  Fragment alternatives(int depth) {
    check(depth <= maxDepth, "the pattern's groups nest more than {0} deep", maxDepth);
    std::vector<Fragment> choices;
    int64_t length = 0;
    do {
      choices.push_back(sequence(depth));
      check((length += choices.back().length()) <= maxSize, "the pattern is too large");
    } while (rest.consume_front("|"));
    return anyOf(choices);
  }

  Fragment sequence(int depth) {
    Fragment result;
    // What a repetition would apply to.
    std::optional<Fragment> last;
    auto add = [&](std::optional<Fragment> next) {
      if (last && next)
        result.append(*last);
      if (next)
        last = std::move(next);
    };
    while (!rest.empty() && rest.front() != '|' && rest.front() != ')') {
      if (std::optional<Repeats> repeats = repetition()) {
        check(last.has_value(), "the pattern repeats nothing");
        rest.consume_front("?");
        check(!repetition(), "the pattern repeats a repetition; put the first in a group");
        last = repeat(*last, *repeats);
      } else if (rest.consume_front("\\Q")) {
        while (!rest.empty() && !rest.consume_front("\\E"))
          add(consume(single(character())));
      } else {
        add(rest.consume_front("(") ? group(depth) : atom());
      }
    }
    add(Fragment());
    return result;
  }

  std::optional<Repeats> repetition() {
    if (rest.consume_front("*"))
      return {{0, std::nullopt}};
    if (rest.consume_front("+"))
      return {{1, std::nullopt}};
    if (rest.consume_front("?"))
      return {{0, 1}};

    // Braces that do not make a count stand for themselves.
    StringRef text = rest;
    auto number = [&]() -> std::optional<int64_t> {
      StringRef digits = text.take_while(llvm::isDigit);
      uint32_t value = 0;
      if ((digits.size() > 1 && digits.front() == '0') || text.consumeInteger(10, value))
        return std::nullopt;
      return value;
    };
    std::optional<int64_t> least = text.consume_front("{") ? number() : std::nullopt;
    std::optional<int64_t> most = text.consume_front(",") ? number() : least;
    if (!least || !text.consume_front("}"))
      return std::nullopt;
    rest = text;
    check(*least <= most.value_or(maxRepeats) && most.value_or(0) <= maxRepeats,
          "a count in the pattern is out of order or above {0}", maxRepeats);
    return {{*least, most}};
  }

  /// None if it only sets flags, which then last to the end of the enclosing group.
  std::optional<Fragment> group(int depth) {
    Flags outer = flags;
    check(!rest.starts_with("?<=") && !rest.starts_with("?<!") && !rest.starts_with("?=") &&
              !rest.starts_with("?!"),
          "the pattern looks ahead or behind, which RE2's syntax does not allow");
    if (rest.consume_front("?P<") || rest.consume_front("?<")) {
      StringRef name =
          rest.take_while([](char c) { return llvm::isAlnum(c) || c == '_' || !llvm::isASCII(c); });
      rest = rest.drop_front(name.size());
      check(!name.empty() && rest.consume_front(">"), "a group of the pattern has a bad name");
    } else if (rest.consume_front("?")) {
      readFlags();
      if (rest.consume_front(")"))
        return std::nullopt;
      check(rest.consume_front(":"), "the pattern has a `(?` with unknown flags");
    }
    Fragment body = alternatives(depth + 1);
    check(rest.consume_front(")"), "the pattern lacks a `)`");
    flags = outer;
    return body;
  }

  void readFlags() {
    for (bool value = true;;) {
      if (value && rest.starts_with("-") && rest.substr(1).find_first_of("imsU") == 0)
        value = !rest.consume_front("-");
      else if (rest.consume_front("i"))
        flags.ignoresCase = value;
      else if (rest.consume_front("m"))
        flags.isMultiLine = value;
      else if (rest.consume_front("s"))
        flags.dotTakesNewline = value;
      else if (!rest.consume_front("U"))
        return;
    }
  }

  Fragment atom() {
    for (auto [token, condition] : {std::pair("^", flags.isMultiLine ? LineStart : TextStart),
                                    {"$", flags.isMultiLine ? LineEnd : TextEnd},
                                    {"\\A", TextStart},
                                    {"\\z", TextEnd},
                                    {"\\b", WordBoundary},
                                    {"\\B", NoWordBoundary}})
      if (rest.consume_front(token))
        return {{Operation::Assert, condition}};
    if (rest.consume_front("."))
      return consume((flags.dotTakesNewline ? UnicodeSet() : UnicodeSet('\n', '\n')).complement());
    if (rest.consume_front("["))
      return consume(bracketedClass());
    std::optional<UnicodeSet> set = escapedClass();
    return consume(set ? *set : single(literal()));
  }

  UnicodeSet bracketedClass() {
    bool isNegated = rest.consume_front("^");
    UnicodeSet set;
    do {
      check(!rest.empty(), "the pattern lacks a `]`");
      std::optional<UnicodeSet> named = rest.starts_with("[:") ? posixClass() : escapedClass();
      if (named) {
        set.addAll(*named);
        continue;
      }
      UChar32 first = literal(), last = first;
      if (rest.size() > 1 && !rest.starts_with("-]") && rest.consume_front("-"))
        last = literal();
      check(first <= last, "a range of characters in the pattern is out of order");
      set.addAll(finish({first, last}, false));
    } while (!rest.consume_front("]"));
    return isNegated ? set.complement() : set;
  }

  std::optional<UnicodeSet> posixClass() {
    size_t end = rest.find(":]", 2);
    if (end == StringRef::npos)
      return std::nullopt;
    StringRef name = rest.slice(2, end);
    rest = rest.drop_front(end + 2);
    bool isNegated = name.consume_front("^");
    std::optional<UnicodeSet> set = asciiClass(name);
    check(set.has_value(), "the pattern names the unknown class {0}", quote(name));
    return finish(*set, isNegated);
  }

  std::optional<UnicodeSet> escapedClass() {
    if (rest.size() < 2 || rest[0] != '\\' || !StringRef("dDsSwWpP").contains(rest[1]))
      return std::nullopt;
    char kind = llvm::toLower(rest[1]);
    bool isNegated = kind != rest[1];
    rest = rest.drop_front(2);
    if (kind == 's')
      return finish(asciiClass("space")->remove('\v'), isNegated);
    if (kind != 'p')
      return finish(*asciiClass(kind == 'd' ? "digit" : "word"), isNegated);

    StringRef name = rest.take_front();
    rest = rest.substr(1);
    if (name == "{") {
      check(rest.contains('}'), "the pattern lacks a closing brace");
      std::tie(name, rest) = rest.split('}');
    }
    isNegated ^= name.consume_front("^");
    return finish(unicodeClass(name), isNegated);
  }

  /// A character, which may be escaped.
  UChar32 literal() {
    if (!rest.consume_front("\\"))
      return character();
    check(!rest.empty(), "the pattern ends in a backslash");
    // A single digit but 0 would be a reference to a group.
    StringRef digits = rest.take_front(3).take_while([](char c) { return c >= '0' && c <= '7'; });
    if (digits.size() > 1 || digits == "0")
      return codePoint(digits.size(), 8);
    if (rest.consume_front("x{")) {
      UChar32 code = codePoint(rest.find('}'), 16);
      rest = rest.drop_front();
      return code;
    }
    if (rest.consume_front("x"))
      return codePoint(2, 16);
    StringRef escape = rest.take_front();
    if (size_t found = StringRef("afnrtv").find(escape); found != StringRef::npos) {
      rest = rest.drop_front();
      return "\a\f\n\r\t\v"[found];
    }
    check(llvm::isASCII(escape) && !llvm::isAlnum(escape.front()),
          "the pattern has the escape \\{0}, which is not supported", printable(escape));
    return character();
  }

  UChar32 codePoint(size_t length, unsigned radix) {
    uint32_t code = 0;
    check(length <= rest.size() && !rest.take_front(length).getAsInteger(radix, code) &&
              code <= runtime::maxCodePoint,
          "the pattern has a malformed number of a character");
    rest = rest.drop_front(length);
    return static_cast<UChar32>(code);
  }

  UChar32 character() {
    std::string_view text = rest;
    std::optional<char32_t> code = runtime::takeCharacter(text);
    check(code.has_value(), "the pattern is not UTF-8");
    rest = text;
    return static_cast<UChar32>(*code);
  }

  UnicodeSet single(UChar32 code) const { return finish({code, code}, false); }

  /// Other cases are added first, so that a negated class takes none of them.
  UnicodeSet finish(UnicodeSet set, bool isNegated) const {
    if (flags.ignoresCase)
      set.closeOver(USET_CASE_INSENSITIVE).removeAllStrings();
    return isNegated ? set.complement() : set;
  }

  Fragment consume(const UnicodeSet &set) {
    int64_t begin = std::ssize(bounds);
    for (int32_t range = 0; range < set.getRangeCount(); ++range)
      bounds.insert(bounds.end(), {set.getRangeStart(range), set.getRangeEnd(range) + 1});
    check(std::ssize(bounds) <= maxSize, "the pattern is too large");
    return {{Operation::Consume, begin, std::ssize(bounds)}};
  }

  StringRef rest;
  Flags flags;
  std::vector<int64_t> bounds;
};

} // namespace

std::vector<int64_t> compileRegex(std::string_view pattern) { return Compiler(pattern).compile(); }

} // namespace corbel::importer
