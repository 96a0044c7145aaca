// The factory of each host function, grouped by the file that defines it.

#pragma once

#include "runtime/host/Function.h"

namespace corbel::runtime::host {

Factory createNonMaxSuppression;
Factory createNGramCounter;
Factory createRowRanker;
Factory createKeyDrawer;
Factory createRegexMatcher;
Factory createFormatter, createParser;
Factory createConcatenator, createSplitter, createNormalizer;

} // namespace corbel::runtime::host
