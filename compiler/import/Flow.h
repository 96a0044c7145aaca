// Ifs and loops that the host runs, built from C++ functions:
//
//   loop(builder, count, {x}, [&](Expr, ArrayRef<Tensor> carried) {
//     return Iteration{.carried = {carried[0] * x}};
//   });
//
// Sizes may differ between branches and between iterations; ranks and types may not.

#pragma once

#include "compiler/import/Body.h"

namespace corbel::importer {

using Tensors = llvm::SmallVector<Tensor>;

/// The results of `then` if `condition` is at least zero, and else those of `otherwise`.
Tensors branch(Builder &builder, Expr condition, llvm::function_ref<Tensors()> then,
               llvm::function_ref<Tensors()> otherwise);
/// The same for two bodies that have been built, and their results.
Tensors branch(Builder &builder, Expr condition, Body &then, llvm::ArrayRef<Tensor> thenResults,
               Body &otherwise, llvm::ArrayRef<Tensor> otherResults);

/// The results of `build(which)`, where `which` is in [0, count).
Tensors cases(Builder &builder, Expr which, int64_t count,
              llvm::function_ref<Tensors(int64_t)> build);

struct Iteration {
  Tensors carried;
  /// Each is joined to those of the other iterations, along its first axis.
  Tensors appended;
  /// 1 to go on, or 0 to stop.
  Expr proceeds = 1;
};

/// Runs `body` with a counter, at most `limit` times, which is not negative. Returns the last
/// carried tensors, and then the joined ones. `body` is built again until it is known which sizes
/// change.
Tensors loop(Builder &builder, Expr limit, llvm::ArrayRef<Tensor> initial,
             llvm::function_ref<Iteration(Expr counter, llvm::ArrayRef<Tensor> carried)> body);

/// The vector `list`, followed by the elements of `item`. In a loop this costs only the item's
/// size.
Tensor append(Tensor list, Tensor item);

} // namespace corbel::importer
