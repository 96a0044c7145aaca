// Finds which earlier tokens a decoder's attention sees, by computing its mask at some lengths.
// Exporters spell a causal mask in too many ways to match.

#pragma once

#include "dialects/graph/Graph.h"

namespace corbel::decoder {

/// How many tokens a query sees, counting its own, or 0 for all that fit in `maxLength`. Nothing
/// unless the mask is causal and adds nothing else.
std::optional<int64_t> findWindow(graph::AttentionOp op, int64_t maxLength);

} // namespace corbel::decoder
