// A language model's entry point, as its signature and the artifact's table describe it.

#pragma once

#include "runtime/executor/Signature.h"

namespace corbel::runtime {

struct Decoder {
  /// The inputs, in order. The caches follow them.
  enum Input : uint8_t { Tokens, Positions, Picks, Pages, FirstCache };

  /// Throws if the artifact has none.
  explicit Decoder(const artifact::ArtifactT &artifact);

  uint64_t pagesFor(uint64_t tokens) const {
    return (tokens + table.pageTokens - 1) / table.pageTokens;
  }

  const artifact::DecoderT &table;
  Signature signature;
  size_t vocabulary = 0;
  /// What a page takes on each device: in all caches together, and in the largest.
  uint64_t pageBytes = 0, largestPageBytes = 0;
};

} // namespace corbel::runtime
