// What a model may ask of the importer. docs/operators.md states these for users.

#pragma once

#include <cstdint>

namespace corbel::importer {

/// The default domain's version in the pinned onnx package.
constexpr int64_t newestOpset = 29;

/// Of subgraphs and function calls. Each level is a few frames of stack; real models have under 10.
constexpr int maxNesting = 64;

/// After functions are inlined, which can grow a model exponentially. The largest exports have
/// about a tenth of this.
constexpr int64_t maxNodes = 1'000'000;

/// A loop's body is built several times over, which is exponential in the depth of nested loops.
constexpr int64_t maxNodesInLoops = 100'000;

/// For a loop that can only be unrolled, since a rank or an axis changes from round to round.
constexpr int64_t maxUnrolledRounds = 1024;

/// Index maps cost more than linear time in the rank. Real tensors have at most 8 or so dimensions.
constexpr int64_t maxRank = 32;

/// Atoms in one size. Slicing a size by a function of itself doubles it; real sizes have under 50.
constexpr int64_t maxSizeComplexity = 1024;

/// Of a tensor whose elements become sizes. The longest are the sizes of a Split's parts.
constexpr int64_t maxReadElements = 4096;

/// For one tensor, at the least sizes above 0 that it can have: several times the largest embedding
/// table.
constexpr int64_t maxTensorBytes = int64_t(32) << 30;

} // namespace corbel::importer
