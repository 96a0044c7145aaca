// What the two tilings of attention share, and the choice between them.

#include "compiler/tiling/Attention.h"

#include "compiler/layout/Product.h"
#include "compiler/tiling/Elementwise.h"

using namespace mlir;

namespace corbel {

using namespace graph;

static int64_t bytesPerScore(Value mask) {
  if (!mask)
    return 0;
  Index index = identityMap(shapeOf(mask));
  bool isFull = llvm::any_of(accessesOf(mask, index), [&](Expr access) {
    return access.dependsOn(index.back()) && access.dependsOn(index[index.size() - 2]);
  });
  return isFull ? bytesPerElement(elementTypeOf(mask)) : 0;
}

Attention::Attention(Kernel &kernel)
    : kernel(kernel), b(kernel.b), op(cast<AttentionOp>(kernel.anchor)),
      batchShape(shapeOf(op).drop_back(2)), queries(op.getType().getSize(-2)),
      keys(op.getKey().getType().getSize(-2)), depth(op.getKey().getType().getSize(-1).offset()),
      width(op.getType().getSize(-1).offset()),
      work{.kind = Workload::Kind::Attention,
           .element = kernel.element,
           .batch = product(batchShape),
           .rows = queries,
           .columns = keys,
           .depth = depth,
           .width = width,
           .lhs = formatOf(op, op.getQuery()),
           .rhs = formatOf(op, op.getKey()),
           .maskBytes = bytesPerScore(op.getBias()) + bytesPerScore(op.getKeep())},
      s(kernel.choose(work)) {}

void Attention::beginItem(int64_t count) {
  Index item = b.grid({product(batchShape), ceilDiv(queries, count)});
  head = delinearize(item[0], batchShape);
  firstQuery = item[1] * count;
}

Index Attention::at(Expr row, Expr column) const {
  Index index = head;
  index.append({row, column});
  return index;
}

Value Attention::apply(MapKind kind, Value x, Value y) {
  return emitMap(b, kind, kernel.element, {x, b.broadcast(y, tile::sizesOf(x))});
}

Value Attention::zeroOutside(const Span &span, Value tile) {
  return b.where(span.guards, tile, b.numberLike(0, tile));
}

Value Attention::scoresOf(Value products, const Span &rows, Expr firstKey, const Span &columns) {
  auto read = [&](Value tensor) {
    return kernel.emitter().emit(tensor, at(query(rows), firstKey + columns.position),
                                 siteOf(rows, columns));
  };
  auto times = [&](Value x, double factor) {
    return apply(MapKind::Mul, x, b.numberLike(factor, x));
  };
  Value tile = times(products, op.getScale().convertToDouble());
  if (double cap = op.getSoftcap().convertToDouble(); cap != 0)
    tile = times(math::TanhOp::create(b, times(tile, 1 / cap)), cap);
  if (op.getKeep()) {
    Value isKept = read(op.getKeep());
    tile = arith::SelectOp::create(b, isKept, tile, b.numberLike(0, tile));
  }
  if (op.getBias())
    tile = apply(MapKind::Add, tile, read(op.getBias()));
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
  isDefined = attention.op.getZeroUndefined() ? attention.apply(MapKind::Lt, zero, sum)
                                              : b.mask(attention.keys - 1, tile::sizesOf(sum));
}

void Attention::Division::finish(Value output, const Span &columns) const {
  tile::Builder &b = attention.b;
  Site site = siteOf(rows, columns);
  Value tile = attention.apply(MapKind::Mul, output, scale);
  Value keeps = b.broadcast(isDefined, site.sizes);
  tile = b.createOrFold<arith::SelectOp>(keeps, tile, b.numberLike(0, tile));
  attention.kernel.finish(
      tile, attention.at(attention.firstQuery + rows.position, columns.position), site);
}

void tileAttention(Kernel &kernel) {
  Attention attention(kernel);
  if (attention.s.heldWidth)
    tileAttentionInRegisters(attention);
  else
    tileAttentionInScratch(attention);
}

} // namespace corbel
