// The operations of `arith` and `math`, on the vector unit.

#pragma once

#include "targets/npu/VectorUnit.h"

#include "dialects/tile/Tile.h"

namespace corbel::npu {

/// How elements of this type, or of a tile or buffer of it, are stored. Signless ones count as
/// signed.
Type typeOf(mlir::Type type);
/// The type in which the vector unit works on them.
Type computedTypeOf(mlir::Type type);

/// The function and the type that carry out a reduction of `element`s.
std::pair<VectorOp, Type> combinerOf(mlir::arith::AtomicRMWKind kind, mlir::Type element);

/// Replaces comparisons and selections that take a minimum or a maximum, which is one instruction.
void recognizeExtremes(mlir::func::FuncOp kernel);

/// The result of an elementwise operation, or nothing if the machine has no way to it. Widening and
/// reinterpreting take no instruction. `place`, if given, may be used for the result.
std::optional<Tile> lowerElementwise(VectorUnit &vector, mlir::Operation *op,
                                     llvm::ArrayRef<Tile> operands, std::optional<Tile> place);

} // namespace corbel::npu
