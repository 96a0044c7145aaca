// Operators on strings. Each calls a function in runtime/host.

#include "compiler/import/operators/Strings.h"

#include "compiler/import/ElementTypes.h"
#include "compiler/import/Registry.h"
#include "compiler/import/operators/Regex.h"

#include "llvm/ADT/StringExtras.h"

#include <unicode/uchar.h>

using namespace mlir;
using namespace corbel::graph;

namespace corbel::importer {
namespace {

Tensor stringInput(const Node &node, size_t position) {
  Tensor x = node.input(position);
  check(isString(x.type()), "input {0} is {1}, not string", position, nameOf(x.type()));
  return x;
}

Type textType(Tensor x, ShapeRef shape) {
  return graph::TensorType::get(shape, stringType(x.builder().getContext()));
}

/// Of the four types that the runtime formats and parses, the one that holds `type`.
Type numeralType(Builder &builder, Type type) {
  if (isa<FloatType>(type))
    return type.isF64() ? type : builder.getF32Type();
  return type.isUnsignedInteger(64) ? type : builder.getI64Type();
}

Results stringConcat(Node &node) {
  Tensor a = stringInput(node, 0), b = stringInput(node, 1);
  Shape shape = broadcastShapes(node.builder, a.shape(), b.shape());
  return node.builder
      .host("concatenate_strings", {a.broadcastTo(shape), b.broadcastTo(shape)}, textType(a, shape))
      .front();
}

Results stringSplit(Node &node) {
  Tensor x = stringInput(node, 0);
  Shape shape(x.shape());
  shape.push_back(node.builder.freshSymbol("pieces"));
  Type counts = graph::TensorType::get(x.shape(), node.builder.getI64Type());
  SmallVector<Tensor> results = node.builder.host(
      "split_strings", x, {textType(x, shape), counts}, node.integer("maxsplit", -1),
      node.has("delimiter") ? node.text("delimiter") : "");
  return {results[0], results[1]};
}

/// Each character that Unicode's simple case mapping changes, followed by what it becomes.
Integers caseMapping(bool toUpper, StringRef locale) {
  constexpr UChar32 dottedCapitalI = 0x130, dotlessI = 0x131;
  constexpr UChar32 casedCharactersEnd = 0x20000; // The later planes have none.
  StringRef language = locale.take_while(llvm::isAlpha);
  bool isTurkic = language == "tr" || language == "az";
  Integers pairs;
  for (UChar32 code = 0; code < casedCharactersEnd; ++code) {
    UChar32 changed = toUpper ? u_toupper(code) : u_tolower(code);
    if (isTurkic && code == (toUpper ? 'i' : 'I'))
      changed = toUpper ? dottedCapitalI : dotlessI;
    if (changed != code)
      pairs.append({code, changed});
  }
  return pairs;
}

Results stringNormalizer(Node &node) {
  Tensor x = stringInput(node, 0);
  check(x.rank() == 1 || x.rank() == 2, "the input must be [C] or [1, C], not {0}", x);
  if (x.rank() == 2)
    x = x.conformTo({1, x.size(1)});
  StringRef action = node.choice("case_change_action", {"NONE", "LOWER", "UPPER"});
  StringRef locale = node.has("locale") ? node.text("locale") : "";
  SmallVector<StringRef> stopWords;
  if (node.has("stopwords"))
    stopWords = node.texts("stopwords");

  Integers integers;
  if (!stopWords.empty() && !node.flag("is_case_sensitive"))
    integers = caseMapping(/*toUpper=*/false, locale);
  integers.insert(integers.begin(), std::ssize(integers));
  if (action != "NONE")
    integers.append(caseMapping(action == "UPPER", locale));

  Expr count = stopWords.empty() ? max(x.size(-1), 1) : node.builder.freshSymbol("kept");
  Tensor kept =
      node.builder.host("normalize_strings", x, textType(x, count), integers, stopWords).front();
  return x.rank() == 2 ? kept.unsqueeze(0) : kept;
}

Results regexFullMatch(Node &node) {
  Tensor x = stringInput(node, 0);
  Type type = graph::TensorType::get(x.shape(), node.builder.getI1Type());
  StringRef pattern = node.has("pattern") ? node.text("pattern") : "";
  return node.builder.host("match_regex", x, type, compileRegex(pattern)).front();
}

/// Appends each n-gram of a length that is asked for: its column, its length and its tokens.
void appendNGrams(const Node &node, IntegersRef pool, IntegersRef columns, Integers &integers) {
  int64_t shortest = node.positive("min_gram_length"), longest = node.positive("max_gram_length");
  check(shortest <= longest, "`min_gram_length` is above `max_gram_length`");
  Integers starts = node.integers("ngram_counts");
  starts.push_back(std::ssize(pool));
  check(starts.front() >= 0 && llvm::is_sorted(starts),
        "`ngram_counts` must be ascending positions in the pool, which has {0} items", pool.size());
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    IntegersRef tokens = pool.slice(starts[length - 1], starts[length] - starts[length - 1]);
    check(tokens.size() % length == 0, "the pool has {0} items for its {1}-grams", tokens.size(),
          length);
    for (; !tokens.empty(); tokens = tokens.drop_front(length)) {
      check(!columns.empty(), "`ngram_indexes` has fewer entries than the pool has n-grams");
      int64_t column = columns.consume_front();
      if (length < shortest || length > longest)
        continue;
      integers.append({column, length});
      llvm::append_range(integers, tokens.take_front(length));
    }
  }
}

Results tfIdfVectorizer(Node &node) {
  constexpr int64_t maxColumns = 1 << 27; // Far above any vocabulary; it bounds the weights' size.
  Builder &builder = node.builder;
  Tensor x = node.input(0);
  check(x.rank() <= 2, "the input must be [C] or [N, C], not {0}", x);
  check(x.type().isInteger(), "the input is {0}, not strings or integers", nameOf(x.type()));
  Tensor rows = x.rank() == 2 ? x : x.reshape({1, product(x.shape())});

  // A word's token is its position among the distinct words.
  llvm::MapVector<StringRef, int64_t> words;
  Integers pool;
  if (isString(x.type())) {
    for (StringRef word : node.texts("pool_strings"))
      pool.push_back(words.try_emplace(word, words.size()).first->second);
  } else {
    pool = node.integers("pool_int64s");
    rows = rows.cast(builder.getI64Type());
  }
  Integers columns = node.integers("ngram_indexes");
  check(
      !columns.empty() &&
          llvm::all_of(columns, [](int64_t column) { return column >= 0 && column < maxColumns; }),
      "`ngram_indexes` must be positions in the output, below {0}", maxColumns);
  int64_t width = *llvm::max_element(columns) + 1;
  Integers integers = {node.integer("max_skip_count"), width};
  check(integers.front() >= 0, "`max_skip_count` is negative");
  appendNGrams(node, pool, columns, integers);

  Type f32 = builder.getF32Type();
  Tensor y = builder
                 .host("count_ngrams", rows, graph::TensorType::get({rows.size(0), width}, f32),
                       integers, llvm::to_vector(words.keys()))
                 .front();
  StringRef mode = node.choice("mode", {"TF", "IDF", "TFIDF"});
  if (mode == "IDF")
    y = minimum(y, 1);
  if (mode != "TF" && node.has("weights") && !node.reals("weights").empty()) {
    SmallVector<double> weights = node.reals("weights");
    check(weights.size() == columns.size(), "`weights` has {0} entries, and `ngram_indexes` {1}",
          weights.size(), columns.size());
    SmallVector<float> byColumn(width);
    for (auto [column, weight] : llvm::zip(columns, weights))
      byColumn[column] = static_cast<float>(weight);
    y = y * builder.constant<float>(byColumn, {width}, f32);
  }
  return x.rank() == 2 ? y : y.reshape({width});
}

} // namespace

Tensor formatNumbers(Tensor x) {
  Builder &builder = x.builder();
  return builder
      .host("format_numbers", x.cast(numeralType(builder, x.type())), textType(x, x.shape()))
      .front();
}

Tensor parseNumbers(Tensor x, Type type) {
  Builder &builder = x.builder();
  return builder
      .host("parse_numbers", x, graph::TensorType::get(x.shape(), numeralType(builder, type)))
      .front();
}

void addStrings(Registry &registry) {
  registry.add("RegexFullMatch", 20, regexFullMatch, "on the host; no `\\C`");
  registry.add("StringConcat", 20, stringConcat, "on the host");
  registry.add("StringNormalizer", 10, stringNormalizer, "on the host");
  registry.add("StringSplit", 20, stringSplit, "on the host");
  registry.add("TfIdfVectorizer", 9, tfIdfVectorizer, "on the host");
}

} // namespace corbel::importer
