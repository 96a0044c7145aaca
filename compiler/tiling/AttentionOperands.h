// Where attention's tilings find a head's queries, keys and values, and which scores count.

#pragma once

#include "compiler/tiling/Kernel.h"

namespace corbel {

class AttentionOperands {
public:
  /// Of a `graph.attention` or a `graph.paged_attention`.
  static std::unique_ptr<AttentionOperands> of(Kernel &kernel);
  virtual ~AttentionOperands() = default;

  /// A work item visits the keys from `first` to `last`. Those from `end` on do not exist.
  struct Keys {
    Expr first, end, last;
  };
  virtual Keys beginItem(IndexRef head, Expr firstQuery, Expr lastQuery) = 0;
  /// Comes before the indices of some keys that lie in one page are asked for.
  virtual void beginBlock(Expr firstKey) {}

  /// The first is also the index of the result.
  virtual Index inQueries(Expr row, Expr column) const = 0;
  virtual Index inKeys(Expr row, Expr column) const { return inQueries(row, column); }
  virtual Index inValues(Expr row, Expr column) const { return inQueries(row, column); }

  virtual mlir::Value mask(mlir::Value scores, Expr query, Expr key, const Site &site) = 0;

  mlir::Value query, key, value;
  Shape heads;
  Workload work{Workload::Kind::Attention};
  double scale = 1, softcap = 0;
  bool zeroesUndefined = false, zeroesMasked = false;
  /// The queries of a head when each sequence has one new token.
  int64_t fewestQueries = 1;
  /// If keys come in pages of this many, all of a page can be read, and it lies transposed.
  std::optional<int64_t> pageKeys;
};

} // namespace corbel
