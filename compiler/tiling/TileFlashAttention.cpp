// Tiles attention for a workgroup whose registers can hold a block of the output:
//
//   for each tile of keys, carrying maximum, sum and output:
//     scores = queries × keys
//     raise the maximum; weights = exp(scores - maximum); decay = exp(old maximum - maximum)
//     sum = sum × decay + the weights' sum;  output = output × decay + weights × values
//   store output / sum

#include "compiler/tiling/Attention.h"
#include "compiler/tiling/Elementwise.h"

using namespace mlir;

namespace corbel {

using graph::MapKind;
using tile::columnAxis;
using tile::rowAxis;

void tileAttentionInRegisters(Attention &a) {
  tile::Builder &b = a.b;
  const Schedule &s = a.s;
  const AttentionOperands &in = a.operands;
  Type element = a.kernel.element;
  a.beginItem(s.rows);

  Span own(rowAxis, 0, s.rows, a.queries - a.firstQuery);
  Span rows = a.kernel.style.hasDMA ? own : Span(rowAxis, 0, s.rows);
  Span columns(columnAxis, 0, s.heldWidth.value_or(0), a.width);
  Span depthAcross(columnAxis, 0, s.depth, a.depth), depthDown(rowAxis, 0, s.depth, a.depth);
  // Zero where the dot's depth has ended.
  auto operand = [&](Value tensor, IndexRef index, const Site &site, const Span &step) {
    Emitter emitter = a.kernel.emitter();
    return a.zeroOutside(step, s.multipliesStored ? emitter.emitStored(tensor, index, site)
                                                  : emitter.emit(tensor, index, site));
  };
  Type format = s.multipliesStored ? in.work.rhs : Type();

  tile::Values initial{b.number(-HUGE_VAL, element, {s.rows, 1}), b.number(0, element, {s.rows, 1}),
                       b.number(0, element, {s.rows, columns.size})};
  auto step = [&](Expr block, ValueRange carried) {
    Expr first = a.beginBlock(block, s.columns);
    Span keysAcross(columnAxis, first, s.columns, a.visited.end),
        keysDown(rowAxis, first, s.columns, a.visited.end);
    Value queries = operand(in.query, in.inQueries(a.query(rows), depthAcross.position),
                            siteOf(rows, depthAcross), depthAcross);
    Value keys = operand(in.key, in.inKeys(keysAcross.position, depthDown.position),
                         siteOf(depthDown, a.readable(keysAcross)), depthDown);
    Value products =
        b.dot(queries, keys, b.number(0, element, {s.rows, s.columns}), format, format);
    Value scores = a.scoresOf(products, rows, 0, keysAcross);

    // A NaN score may be lost from the maximum, since it makes the sum NaN regardless.
    Value largest =
        emitQuickMax(b, b.reduce(arith::AtomicRMWKind::maxnumf, scores, columnAxis), carried[0]);
    Value shift = a.shiftFor(largest);
    Value weights = a.exponential(scores, shift), decay = a.exponential(carried[0], shift);
    Value multiplied = weights;
    if (s.multipliesStored) {
      // Dividing by the sum of the rounded weights cancels most of their rounding.
      Type stored = graph::elementTypeOf(in.value);
      multiplied = toStored(b, weights, stored);
      weights = fromStored(b, multiplied, stored);
    }
    Value sum =
        b.multiplyAdd(carried[1], decay, b.reduce(arith::AtomicRMWKind::addf, weights, columnAxis));

    Value values = operand(in.value, in.inValues(keysDown.position, columns.position),
                           siteOf(a.readable(keysDown), columns), keysDown);
    Value output =
        b.dot(multiplied, values, a.apply(MapKind::Mul, carried[2], decay), format, format);
    return tile::Values{largest, sum, output};
  };
  tile::Values last = b.loop(a.blocksOf(s.columns), initial, step);

  Attention::Division(a, own, last[1]).finish(last[2], columns);
}

} // namespace corbel
