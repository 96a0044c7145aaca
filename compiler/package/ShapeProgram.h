// Compiles symbolic expressions into an entry point's shape program.

#pragma once

#include "dialects/symbolic/Expr.h"
#include "runtime/artifact/Format.h"

#include "llvm/ADT/DenseMap.h"

namespace corbel {

class ShapeProgram {
public:
  /// Appends to the entry point's program and symbols.
  explicit ShapeProgram(artifact::EntryPointT &entry) : entry(entry) {}

  /// The position of the value that computes `e`, which has no indices.
  uint32_t add(Expr e);
  std::vector<uint32_t> add(llvm::ArrayRef<Expr> list);
  /// The position of a symbol among the entry point's symbols.
  uint32_t numberOf(Expr symbol);

private:
  uint32_t compute(Expr e);
  uint32_t compute(const Atom &atom);
  uint32_t append(artifact::ShapeOp op, uint32_t lhs, uint32_t rhs, int64_t immediate = 0);

  artifact::EntryPointT &entry;
  llvm::DenseMap<Expr, uint32_t> known;
};

} // namespace corbel
