// Loops over any of ONNX's values, which are unrolled where that is better or the only way.

#pragma once

#include "compiler/import/Datum.h"

namespace corbel::importer {

struct Round {
  Data carried;
  /// Each is stacked with those of the other rounds, along a new first axis.
  Tensors stacked;
  /// 1 to go on, or 0 to stop.
  Expr proceeds = 1;
};

using RoundBuilder = llvm::function_ref<Round(Expr counter, llvm::ArrayRef<Datum> carried)>;

/// Runs `round` at most `limit` times, which is not negative. Returns the last carried values, and
/// then the stacked tensors.
Data repeat(Builder &builder, Expr limit, llvm::ArrayRef<Datum> initial, RoundBuilder round);

/// Sequences of `length` tensors, of which `items` makes one each for a position.
Data generateSequences(Builder &builder, Expr length, llvm::function_ref<Tensors(Expr)> items);

} // namespace corbel::importer
