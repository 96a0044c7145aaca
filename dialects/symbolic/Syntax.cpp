// The textual form of expressions.

#include "dialects/symbolic/Syntax.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace corbel {
namespace {

using Kind = Atom::Kind;

std::optional<Kind> operationNamed(StringRef word) {
  for (Kind kind : {Kind::FloorDiv, Kind::Mod, Kind::Min, Kind::Max, Kind::Broadcast})
    if (word == Atom::spelling(kind))
      return kind;
  return std::nullopt;
}

std::optional<unsigned> indexNamed(StringRef word) {
  unsigned number = 0;
  if (!word.consume_front("i") || word.getAsInteger(10, number))
    return std::nullopt;
  return number;
}

constexpr std::array<llvm::StringLiteral, 2> laneNames = {"row", "column"};

void printSymbol(raw_ostream &os, StringRef name) {
  bool isWord = !name.empty() && !llvm::isDigit(name.front()) &&
                llvm::all_of(name, [](char c) { return llvm::isAlnum(c) || c == '_'; });
  if (isWord && !operationNamed(name) && !indexNamed(name) &&
      !llvm::is_contained(laneNames, name)) {
    os << name;
    return;
  }
  os << '"';
  llvm::printEscapedString(name, os);
  os << '"';
}

/// The IR needs a symbol's range, which in a message would only be in the way.
enum class Ranges : uint8_t { Shown, Hidden };

void printSum(raw_ostream &os, Expr e, Ranges ranges, function_ref<void(unsigned)> printIndex);

void printAtom(raw_ostream &os, const Atom &atom, Ranges ranges,
               function_ref<void(unsigned)> printIndex) {
  if (atom.kind == Kind::Symbol) {
    printSymbol(os, atom.name);
    if (ranges == Ranges::Hidden)
      return;
    if (atom.range == Expr::anyOffset)
      os << "<signed>";
    else if (atom.range != Expr::anySize)
      os << '<' << atom.range.low << ", " << atom.range.high << '>';
  } else if (atom.kind == Kind::Lane) {
    os << laneNames[atom.number] << '<' << atom.extent.value_or(1) << '>';
  } else if (atom.kind == Kind::Index && printIndex) {
    printIndex(atom.number);
  } else if (atom.kind == Kind::Index) {
    os << 'i' << atom.number;
  } else {
    os << Atom::spelling(atom.kind) << '(';
    printSum(os, atom.lhs, ranges, printIndex);
    os << ", ";
    printSum(os, atom.rhs, ranges, printIndex);
    os << ')';
  }
}

void printSum(raw_ostream &os, Expr e, Ranges ranges, function_ref<void(unsigned)> printIndex) {
  bool isFirst = true;
  auto printTerm = [&](const Term &term) {
    bool isNegative = term.coefficient < 0;
    if (std::exchange(isFirst, false))
      os << (isNegative ? "-" : "");
    else
      os << (isNegative ? " - " : " + ");
    llvm::ListSeparator times(" * ");
    if (uint64_t size = llvm::AbsoluteValue(term.coefficient); size != 1 || term.factors.empty())
      os << times << size;
    for (const Atom *atom : term.factors)
      printAtom(os << times, *atom, ranges, printIndex);
  };
  llvm::for_each(e.terms(), printTerm);
  if (e.offset() != 0 || isFirst)
    printTerm({e.offset(), {}});
}

/// A symbol that is not just any size is followed by `<signed>` or `<low, high>`.
ParseResult parseSymbol(AsmParser &parser, StringRef name, Expr &result) {
  Interval range = Expr::anySize;
  if (succeeded(parser.parseOptionalLess())) {
    range = Expr::anyOffset;
    if ((failed(parser.parseOptionalKeyword("signed")) &&
         (parser.parseInteger(range.low) || parser.parseComma() ||
          parser.parseInteger(range.high))) ||
        parser.parseGreater())
      return failure();
  }
  result = Expr::symbol(name, range);
  return success();
}

ParseResult parseWord(AsmParser &parser, Expr &result, VariableParser variable) {
  StringRef word;
  if (parser.parseKeyword(&word))
    return failure();
  if (std::optional<Kind> kind = operationNamed(word)) {
    Expr lhs, rhs;
    if (parser.parseLParen() || parseExpr(parser, lhs, variable) || parser.parseComma() ||
        parseExpr(parser, rhs, variable) || parser.parseRParen())
      return failure();
    result = Atom::apply(*kind, lhs, rhs);
  } else if (const auto *axis = llvm::find(laneNames, word); axis != laneNames.end()) {
    int64_t size = 0;
    if (parser.parseLess() || parser.parseInteger(size) || parser.parseGreater())
      return failure();
    result = Expr::lane(axis - laneNames.begin(), size);
  } else if (std::optional<unsigned> number = indexNamed(word)) {
    result = Expr::index(*number);
  } else {
    return parseSymbol(parser, word, result);
  }
  return success();
}

ParseResult parseFactor(AsmParser &parser, Expr &result, VariableParser variable) {
  if (variable)
    if (OptionalParseResult parsed = variable(result); parsed.has_value())
      return *parsed;
  int64_t number = 0;
  if (OptionalParseResult parsed = parser.parseOptionalInteger(number); parsed.has_value()) {
    result = number;
    return *parsed;
  }
  if (std::string name; succeeded(parser.parseOptionalString(&name)))
    return parseSymbol(parser, name, result);
  if (succeeded(parser.parseOptionalLParen()))
    return failure(parseExpr(parser, result, variable) || parser.parseRParen());
  return parseWord(parser, result, variable);
}

} // namespace

StringRef Atom::spelling(Kind kind) {
  constexpr std::array spellings = {"symbol", "index", "lane", "floordiv",
                                    "mod",    "min",   "max",  "broadcast"};
  return spellings[size_t(kind)];
}

void Expr::print(raw_ostream &os, function_ref<void(unsigned)> printIndex) const {
  printSum(os, *this, Ranges::Shown, printIndex);
}

std::string Expr::str() const {
  std::string text;
  llvm::raw_string_ostream os(text);
  os << *this;
  return text;
}

raw_ostream &operator<<(raw_ostream &os, Expr e) {
  printSum(os, e, Ranges::Hidden, {});
  return os;
}

ParseResult parseExpr(AsmParser &parser, Expr &result, VariableParser variable) {
  result = 0;
  for (bool isFirst = true;; isFirst = false) {
    Expr term = 1;
    if (succeeded(parser.parseOptionalMinus()))
      term = -1;
    else if (!isFirst && failed(parser.parseOptionalPlus()))
      return success();
    do {
      Expr factor;
      if (parseFactor(parser, factor, variable))
        return failure();
      term *= factor;
    } while (succeeded(parser.parseOptionalStar()));
    result += term;
  }
}

ParseResult parseExprList(AsmParser &parser, SmallVectorImpl<Expr> &result) {
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Square,
                                        [&] { return parseExpr(parser, result.emplace_back()); });
}

void printExprList(AsmPrinter &printer, ArrayRef<Expr> list) {
  printer << '[';
  llvm::interleaveComma(list, printer, [&](Expr e) { e.print(printer.getStream()); });
  printer << ']';
}

std::string toString(ArrayRef<Expr> list) {
  return "[" + llvm::join(llvm::map_range(list, [](Expr e) { return e.str(); }), ", ") + "]";
}

} // namespace corbel
