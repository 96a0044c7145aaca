// Chooses sizes for the symbolic dimensions of a model's inputs.

#pragma once

#include "runtime/executor/Shapes.h"
#include "runtime/executor/Signature.h"
#include "tools/corbel/Commands.h"

namespace corbel::cli {

/// A name as its words, in lower case: "pastKey_values.0" has "past", "key", "values" and "0".
class Words {
public:
  explicit Words(std::string_view name);

  /// Whether a word is one of these. A pattern that ends in '*' is the start of a word.
  bool has(std::initializer_list<std::string_view> patterns) const;

private:
  std::vector<std::string> words;
};

struct Sizes {
  /// With every symbol bound that inputs bind.
  runtime::Shapes shapes;
  /// The length of the model's first sequence of tokens or frames, if it is symbolic.
  std::optional<int64_t> length;
  /// The tokens that are in its cache already.
  int64_t past = 0;
};

/// Symbols that are not `fixed` get the sizes that their names and places suggest, divided by
/// `divisor`, or sizes near those at which the model's requirements hold. If the search finds none,
/// a run says which requirement fails.
Sizes chooseSizes(const runtime::Signature &signature, const Dims &fixed, int64_t divisor = 1);

} // namespace corbel::cli
