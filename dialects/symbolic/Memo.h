// Tiling asks the same few questions of the algebra for every row of every tile, so the answers
// are remembered. That makes a compile about twice as fast.

#pragma once

#include "dialects/symbolic/Expr.h"

#include "llvm/ADT/DenseMap.h"

namespace corbel {

/// `compute()`, which must depend on `a` and `b` alone. Each call site has a table in each thread.
template <typename Compute> auto memoize(Expr a, Expr b, Compute compute) {
  thread_local llvm::DenseMap<std::pair<Expr, Expr>, decltype(compute())> known;
  if (auto found = known.find({a, b}); found != known.end())
    return found->second;
  auto result = compute();
  known.try_emplace({a, b}, result);
  return result;
}

} // namespace corbel
