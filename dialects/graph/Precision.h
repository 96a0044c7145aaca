// How precisely floats are stored and multiplied.
//
// f16, bf16 and f32 are all computed in f32, so the type of such a tensor says only what it is
// rounded to where it is stored. A map may therefore mix the three, and a sum may be wider than its
// terms, with no cast. A cast always rounds.

#pragma once

#include "dialects/graph/Graph.h"

namespace corbel::graph {

/// On the module: products of f32 may round their operands to tf32.
constexpr llvm::StringLiteral tf32Attribute = "graph.tf32";
/// On a product whose operands no --precision may round, such as a step of a Fourier transform.
constexpr llvm::StringLiteral exactAttribute = "graph.exact";
/// On a product: if its weights are quantised in blocks, its left side may be rounded to 8 bits in
/// the same blocks. Either way, a row's result does not depend on how many rows there are.
constexpr llvm::StringLiteral blockwiseAttribute = "graph.blockwise";
/// The neighbours along a product's depth that share a scale there.
constexpr int64_t blockSize = 32;

inline bool isHalf(mlir::Type element) { return element.isF16() || element.isBF16(); }
inline bool isHalfOrSingle(mlir::Type element) { return isHalf(element) || element.isF32(); }

/// Whether a map other than a cast has floats of several types among its operands and its result.
inline bool mixesFloats(MapOp op) {
  if (op.getKind() == MapKind::Cast || op.getKind() == MapKind::Bitcast)
    return false;
  mlir::Type last = elementTypeOf(op.getInputs().back());
  auto differs = [&](mlir::Value x) {
    return isHalfOrSingle(elementTypeOf(x)) && elementTypeOf(x) != last;
  };
  return llvm::any_of(op.getInputs(), differs) || differs(op.getResult());
}

} // namespace corbel::graph
