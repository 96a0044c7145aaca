// What the two tilings of attention share, and the choice between them.

#include "compiler/tiling/Attention.h"

#include "compiler/tiling/Elementwise.h"

using namespace mlir;

namespace corbel {

using namespace graph;

Attention::Attention(Kernel &kernel, AttentionOperands &operands)
    : kernel(kernel), b(kernel.b), operands(operands), queries(operands.work.rows),
      depth(operands.work.depth.offset()), width(operands.work.width.offset()),
      s(kernel.choose(operands.work)) {
  // A block of keys lies within one page.
  if (std::optional<int64_t> page = operands.pageKeys) {
    s.columns = std::gcd(s.columns, *page);
    s.blockColumns =
        int64_t(llvm::bit_floor(uint64_t(std::min(s.blockColumns, *page / s.columns))));
  }
}

void Attention::beginItem(int64_t count) {
  Index item = b.grid({product(operands.heads), ceilDiv(queries, count)});
  firstQuery = item[1] * count;
  visited = operands.beginItem(delinearize(item[0], operands.heads), firstQuery,
                               min(firstQuery + count, queries) - 1);
}

Expr Attention::beginBlock(Expr block, int64_t size) {
  Expr first = visited.first + block * size;
  operands.beginBlock(first);
  return first;
}

Span Attention::readable(Span some) const {
  if (operands.pageKeys)
    some.guards.clear();
  return some;
}

Value Attention::apply(MapKind kind, Value x, Value y) {
  return emitMap(b, kind, kernel.element, {x, b.broadcast(y, tile::sizesOf(x))});
}

Value Attention::zeroOutside(const Span &span, Value tile) {
  return b.where(span.guards, tile, b.numberLike(0, tile));
}

Value Attention::scoresOf(Value products, const Span &rows, Expr firstKey, const Span &columns) {
  auto times = [&](Value x, double factor) {
    return apply(MapKind::Mul, x, b.numberLike(factor, x));
  };
  Value tile = times(products, operands.scale);
  if (double cap = operands.softcap; cap != 0)
    tile = times(math::TanhOp::create(b, times(tile, 1 / cap)), cap);
  tile = operands.mask(tile, query(rows), firstKey + columns.position, siteOf(rows, columns));
  return b.where(columns.guards, tile, b.numberLike(-HUGE_VAL, tile));
}

Value Attention::shiftFor(Value largest) {
  // While every key so far is masked, the weights are exp(-inf - 0) and not exp(-inf + inf).
  Value isEmpty = apply(MapKind::Eq, largest, b.numberLike(-HUGE_VAL, largest));
  return arith::SelectOp::create(b, isEmpty, b.numberLike(0, largest), largest);
}

Value Attention::exponential(Value x, Value shift) {
  // An error that grows with the exponent is lost in a sum whose largest term is 1.
  return math::ExpOp::create(b, apply(MapKind::Sub, x, shift), arith::FastMathFlags::afn);
}

Attention::Division::Division(Attention &attention, const Span &rows, Value sum)
    : attention(attention), rows(rows) {
  tile::Builder &b = attention.b;
  Value zero = b.numberLike(0, sum);
  scale = attention.apply(MapKind::Div, b.numberLike(1, sum), sum);
  if (attention.operands.zeroesUndefined)
    isDefined = attention.apply(MapKind::Lt, zero, sum);
  else if (attention.operands.zeroesMasked)
    isDefined = attention.apply(MapKind::Ne, zero, sum);
  else
    isDefined = b.mask(attention.operands.work.columns - 1, tile::sizesOf(sum));
}

void Attention::Division::finish(Value output, const Span &columns) const {
  tile::Builder &b = attention.b;
  Site site = siteOf(rows, columns);
  Value tile = attention.apply(MapKind::Mul, output, scale);
  Value keeps = b.broadcast(isDefined, site.sizes);
  tile = b.createOrFold<arith::SelectOp>(keeps, tile, b.numberLike(0, tile));
  attention.kernel.finish(
      tile, attention.operands.inQueries(attention.firstQuery + rows.position, columns.position),
      site);
}

void tileAttention(Kernel &kernel) {
  std::unique_ptr<AttentionOperands> operands = AttentionOperands::of(kernel);
  Attention attention(kernel, *operands);
  if (attention.s.heldWidth)
    tileAttentionInRegisters(attention);
  else
    tileAttentionInScratch(attention);
}

} // namespace corbel
