// Conversions between element types, as Cast and QuantizeLinear make them.

#pragma once

#include "compiler/import/Node.h"

namespace corbel::importer {

/// `x` as `type`. Rounding to an 8-bit float follows the node's `saturate` and `round_mode`.
Tensor convert(const Node &node, Tensor x, mlir::Type type);

} // namespace corbel::importer
