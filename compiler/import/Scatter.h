// Writing at computed positions, and selection by a mask, which is built on it.

#pragma once

#include "compiler/import/Tensor.h"

namespace corbel::importer {

struct ScatterOptions {
  /// Without one an update replaces its element, and the last one wins.
  std::optional<graph::Combiner> combiner;
  /// Booleans of the updates' shape, which say which of them to apply.
  Tensor mask;
  /// A promise that no two updates meet, which lets all run in parallel.
  bool unique = false;
};

/// `data`, with each of `updates` put where `gather(data, axes, indices, rest)` would have read it.
Tensor scatter(Tensor data, IntegersRef axes, llvm::ArrayRef<Tensor> indices, IndexRef rest,
               Tensor updates, const ScatterOptions &options = {});
/// The same, where every other coordinate is the update's own.
Tensor scatterAlong(Tensor data, int64_t axis, Tensor indices, Tensor updates,
                    const ScatterOptions &options = {});

/// The ascending positions at which a vector of booleans is true. Unless it is constant, their
/// number is read at run time.
Tensor positionsWhere(Tensor mask);

} // namespace corbel::importer
