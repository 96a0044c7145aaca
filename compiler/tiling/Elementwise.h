// The graph's elementwise functions and element types, in terms of arith and math.

#pragma once

#include "dialects/tile/Builder.h"

namespace corbel {

/// The element type of a buffer that holds `element`: signless, a byte for a boolean, and its bits
/// for a narrow float, which a target may not even be able to move. Packed elements share bytes.
mlir::Type storedType(mlir::Type element);

/// Between a tile as it is stored and as it is computed; see `computedType`. Here a packed element
/// has a byte to itself, whose higher bits are zero.
mlir::Value fromStored(tile::Builder &b, mlir::Value tile, mlir::Type element);
mlir::Value toStored(tile::Builder &b, mlir::Value tile, mlir::Type element);

/// A tile of the graph-level number `value`.
mlir::Value emitNumber(tile::Builder &b, mlir::TypedAttr value, const tile::Sizes &sizes);

/// Any function but the casts. `element` is the graph-level type of the last operand.
mlir::Value emitMap(tile::Builder &b, graph::MapKind kind, mlir::Type element,
                    mlir::ValueRange operands);
mlir::Value emitCast(tile::Builder &b, mlir::Value tile, mlir::Type from, mlir::Type to);

/// `first` if it is larger, else `second`: one instruction, for where a NaN in `first` may be lost.
mlir::Value emitQuickMax(tile::Builder &b, mlir::Value first, mlir::Value second);

mlir::arith::AtomicRMWKind reductionKind(graph::Combiner combiner, mlir::Type element);

/// Roughly the instructions that `op` takes for a vector of results.
int64_t elementwiseCost(mlir::Operation *op);

} // namespace corbel
