// Reduces every ordering to that of distinct integers. An element's key and its position are packed
// into one int64, the position in the low bits, so that ties, NaN and direction are all settled by
// elementwise arithmetic, which fuses, and a kernel only takes minima.

#include "compiler/import/Sort.h"

#include "compiler/import/Builder.h"
#include "compiler/import/Gather.h"
#include "dialects/graph/Merging.h"

#include <cmath>

using namespace mlir;
using namespace corbel::graph;

namespace corbel::importer {
namespace {

/// This leaves 33 bits for a signed key.
constexpr int positionBits = 31;
/// Up to here, a vectorised sweep for each result beats merging.
constexpr int64_t mostSweeps = 64;

using KeyFunction = function_ref<Tensor(Tensor)>;

Shape withRowsOf(Tensor x, Expr length) {
  Shape shape(x.shape());
  shape.back() = length;
  return shape;
}

Tensor pack(Tensor keys, Tensor positions) {
  return (keys.cast(positions.type()) << positionBits) | positions;
}

Tensor positionsIn(Tensor packed) { return packed & INT32_MAX; }

Tensor least(Tensor packed, Expr count) {
  Builder &builder = packed.builder();
  if (count == 1)
    return packed.reduce(Combiner::Min, packed.axis(-1));
  if (count.range().high <= mostSweeps)
    return builder.make<LeastOp>(packed.withShape(withRowsOf(packed, count)), packed);
  Shape room = withRowsOf(packed, 2 * mergeRoom(packed.size(-1)));
  return builder.make<SortOp>(packed.withShape(room), packed, count).slice(-1, 0, count);
}

/// The size of the groups in `leastOfGroups`, at which its two steps are equally long; or nothing
/// if the row is too short to gain. What is not known is taken to be as in sampling a token.
std::optional<int64_t> groupSize(Expr length, Expr count) {
  constexpr int64_t likelyLength = 1 << 14, likelyCount = 32, shortRow = 512, smallestGroup = 4;
  int64_t n = length.asConstant().value_or(likelyLength);
  int64_t k = count.asConstant().value_or(likelyCount);
  auto size = int64_t(llvm::bit_floor(uint64_t(std::sqrt(n / k))));
  bool gains = count != 1 && count != length && n > shortRow && size >= smallestGroup;
  return gains ? std::optional(size) : std::nullopt;
}

/// The `count` least elements lie in the `count` groups whose minima are least. So one parallel
/// pass over the row leaves only about sqrt(length × count) elements to be put in order, twice.
/// Group `g` has the positions `g`, `g + groups`, `g + 2 * groups` and so on.
Tensor leastOfGroups(Tensor x, KeyFunction keysOf, Expr count, int64_t size) {
  Builder &builder = x.builder();
  int64_t axis = x.axis(-1);
  Expr length = x.size(axis), groups = ceilDiv(length, size);
  Tensor minima = pack(keysOf(x), positionsAlong(x, axis))
                      .pad(Index(x.rank(), 0), withRowsOf(x, size * groups),
                           builder.getI64IntegerAttr(INT64_MAX))
                      .split(axis, {size, groups})
                      .reduce(Combiner::Min, axis)
                      .merge(axis, 2);
  Tensor chosen = positionsIn(least(minima, min(count, groups))) % builder.iota(groups);
  Tensor offsets = builder.iota(Expr::index(0, size) * groups, {size});
  Tensor positions = (chosen.unsqueeze(axis + 1) + offsets).merge(axis, 2);
  Tensor last = builder.iota(length - 1);
  Tensor candidates = pack(keysOf(takeAlong(x, axis, minimum(positions, last))), positions);
  return least(where(positions <= last, candidates, builder.iota(INT64_MAX)), count);
}

/// `sortedPositions` for ascending keys that fit beside a position.
Tensor byNarrowKeys(Tensor x, KeyFunction keysOf, Expr count) {
  if (std::optional<int64_t> size = groupSize(x.size(-1), count))
    return positionsIn(leastOfGroups(x, keysOf, count, *size));
  return positionsIn(least(pack(keysOf(x), positionsAlong(x, -1)), count));
}

Tensor highHalf(Tensor keys) { return keys >> 32; }
Tensor lowHalf(Tensor keys) { return keys & UINT32_MAX; }

/// `sortedPositions` for ascending keys of 64 bits.
Tensor byWideKeys(Tensor keys, Expr count) {
  if (count == keys.size(-1)) {
    Tensor byLow = byNarrowKeys(keys, lowHalf, count);
    return takeAlong(byLow, -1, byNarrowKeys(takeAlong(keys, -1, byLow), highHalf, count));
  }
  // Whatever has a smaller high half than the last element wanted is wanted too. Among those that
  // have the same, the low half decides.
  Tensor byHigh = byNarrowKeys(keys, highHalf, count);
  Tensor edge = highHalf(takeAlong(keys, -1, byHigh)).reduce(Combiner::Max, keys.axis(-1));
  auto aroundEdge = [&](Tensor x) {
    Tensor high = highHalf(x);
    return where(high < edge, -0x1p32, where(equal(high, edge), lowHalf(x) - 0x1p31, 0x1p31));
  };
  Tensor wanted = byNarrowKeys(keys, aroundEdge, count);
  return takeAlong(wanted, -1, byWideKeys(takeAlong(keys, -1, wanted), count));
}

} // namespace

Tensor sortKeys(Tensor x) {
  Builder &builder = x.builder();
  unsigned width = std::max(x.type().getIntOrFloatBitWidth(), 32U);
  Type type = builder.getIntegerType(width);
  auto extreme = [&](Combiner combiner) {
    return builder.make<SplatOp>(graph::TensorType::get({}, type), identityOf(combiner, type));
  };
  if (!x.isFloat())
    return x.type().isUnsignedInteger(width) ? x.cast(type) ^ extreme(Combiner::Max) : x.cast(type);
  x = x.cast(width == 32 ? builder.getF32Type() : builder.getF64Type());
  Tensor bits = x.bitcast(type);
  Tensor greatest = extreme(Combiner::Min), magnitude = bits & greatest;
  return where(notEqual(x, x), greatest, where(bits < 0, -magnitude, magnitude));
}

Tensor sortedPositions(Tensor x, Expr count, bool descending) {
  Builder &builder = x.builder();
  builder.require(INT32_MAX - x.size(-1), "cannot sort more than {0} elements", INT32_MAX);
  if (count == 0)
    return builder.iota(0, withRowsOf(x, 0));
  auto keysOf = [&](Tensor some) { return descending ? sortKeys(some) ^ -1 : sortKeys(some); };
  return x.type().getIntOrFloatBitWidth() <= 32 ? byNarrowKeys(x, keysOf, count)
                                                : byWideKeys(keysOf(x), count);
}

} // namespace corbel::importer
