// Operations with loops, each result on its own: the plain lowering, and the stencil kernels.

#include "compiler/tiling/PlainAnchors.h"

#include "compiler/tiling/Elementwise.h"

using namespace mlir;

namespace corbel {
namespace {

using namespace graph;
using tile::Values;

/// Steps in a chunk of a long sum. Two levels of this serve a million steps evenly.
constexpr int64_t sumChunk = 1024;
/// The most taps that are unrolled along the tile's rows, where neighbours share their loads.
constexpr int64_t maxUnrolledTaps = 7;

/// One axis of a sliding window: tap `k` is at `start + k * dilation`, if that is below `size`.
struct Sliding {
  Expr start, taps, size;
  int64_t dilation;
};

/// Visits the taps of a window, carrying an accumulator.
class Taps {
public:
  /// Gets the taps' numbers and positions, and the conditions under which they exist.
  using Body = function_ref<Value(IndexRef taps, IndexRef positions, IndexRef inside, Value)>;

  Taps(tile::Builder &b, ArrayRef<Sliding> slides, Body body) : b(b), slides(slides), body(body) {}

  Value visit(Value accumulator) {
    if (taps.size() == slides.size())
      return body(taps, positions, inside, accumulator);
    const Sliding &slide = slides[taps.size()];
    bool variesInTile = false;
    slide.start.forEachVariable(
        [&](const Atom &atom) { variesInTile |= atom.kind == Atom::Kind::Lane; });
    if (slide.taps == 1 ||
        (variesInTile && slide.taps.isConstant() && slide.taps.offset() <= maxUnrolledTaps)) {
      for (int64_t tap = 0; tap < slide.taps.offset(); ++tap)
        accumulator = descend(slide, tap, true, accumulator);
      return accumulator;
    }
    if (variesInTile)
      return b.loop(slide.taps, accumulator,
                    [&](Expr tap, Value sum) { return descend(slide, tap, true, sum); });
    // The whole tile agrees on which taps exist, so the loop skips the others.
    Expr first = max(ceilDiv(-slide.start, slide.dilation), 0);
    Expr end = min(ceilDiv(slide.size - slide.start, slide.dilation), slide.taps);
    return b.loop(end - first, accumulator,
                  [&](Expr step, Value sum) { return descend(slide, first + step, false, sum); });
  }

private:
  Value descend(const Sliding &slide, Expr tap, bool mayBeOutside, Value accumulator) {
    Taps inner = *this;
    inner.taps.push_back(tap);
    inner.positions.push_back(slide.start + tap * slide.dilation);
    if (mayBeOutside)
      llvm::append_range(inner.inside, within(inner.positions.back(), slide.size));
    return inner.visit(accumulator);
  }

  tile::Builder &b;
  ArrayRef<Sliding> slides;
  Body body;
  Index taps, positions, inside;
};

class PlainAnchor {
public:
  PlainAnchor(tile::Builder &b, const Emitter &emitter, Type element, IndexRef index,
              const Site &site)
      : b(b), emitter(emitter), element(element), index(index), site(site) {}

  Value emit(ReduceOp op) {
    Shape reduced = permute(shapeOf(op.getSource()), op.getAxes());
    return fold(op.getCombiner(), product(reduced), [&](Expr step, Value total) {
      Index at = corbel::interleave(op.getAxes(), delinearize(step, reduced), index);
      return combine(op.getCombiner(), total, read(op.getSource(), at));
    });
  }

  Value emit(MatMulOp op) {
    return fold(Combiner::Sum, shapeOf(op.getLhs()).back(), [&](Expr k, Value sum) {
      Index left(index), right(index.take_back(rankOf(op.getRhs())));
      left.back() = right[right.size() - 2] = k;
      Value x = factor(op.getLhs(), left);
      return b.multiplyAdd(x, factor(op.getRhs(), right), sum);
    });
  }

  Value emit(WindowOp op) {
    SmallVector<Sliding> slides;
    for (auto [axis, size] : llvm::enumerate(shapeOf(op.getSource())))
      slides.push_back({index[axis] * op.getStrides()[axis] - op.getLow()[axis],
                        op.getSizes()[axis], size, op.getDilations()[axis]});
    Value none = identity(op.getCombiner());
    auto body = [&](IndexRef, IndexRef positions, IndexRef inside, Value total) {
      Value x = b.where(inside, read(op.getSource(), positions, inside), none);
      return combine(op.getCombiner(), total, x);
    };
    return Taps(b, slides, body).visit(none);
  }

  Value emit(ConvOp op) {
    ShapeRef filter = shapeOf(op.getFilter());
    SmallVector<Sliding> slides;
    for (auto [axis, stride] : llvm::enumerate(op.getStrides()))
      slides.push_back({index[axis + 1] * stride - op.getLow()[axis], filter[axis],
                        shapeOf(op.getInput())[axis + 1], op.getDilations()[axis]});
    Expr channels = filter[filter.size() - 2];
    auto groups = int64_t(op.getGroups());
    Expr group = groups == 1 ? 0 : floorDiv(index.back(), floorDiv(filter.back(), groups));

    Value zero = identity(Combiner::Sum);
    auto body = [&](IndexRef taps, IndexRef positions, IndexRef inside, Value outer) {
      return b.loop(channels, outer, [&](Expr channel, Value sum) {
        Index pixel{index.front()}, tap(taps);
        llvm::append_range(pixel, positions);
        pixel.push_back(group * channels + channel);
        tap.append({channel, index.back()});
        Value x = b.where(inside, factor(op.getInput(), pixel, inside), zero);
        return b.multiplyAdd(x, factor(op.getFilter(), tap), sum);
      });
    };
    return Taps(b, slides, body).visit(zero);
  }

private:
  Value identity(Combiner combiner) {
    return emitNumber(b, identityOf(combiner, element), site.sizes);
  }

  Value combine(Combiner combiner, Value total, Value x) {
    return emitMap(b, mapKindOf(combiner), element, {total, x});
  }

  Value read(Value tensor, IndexRef at, IndexRef inside = {}) {
    return emitter.nested().emit(tensor, at, site.guardedBy(inside));
  }

  /// An operand of a product, which may be narrower than the result.
  Value factor(Value tensor, IndexRef at, IndexRef inside = {}) {
    Value x = read(tensor, at, inside);
    return elementTypeOf(tensor) == element ? x : emitCast(b, x, elementTypeOf(tensor), element);
  }

  Value fold(Combiner combiner, Expr count, function_ref<Value(Expr, Value)> step) {
    return accumulate(b, combiner, count, identity(combiner),
                      [&](Expr i, ValueRange totals) { return Values{step(i, totals[0])}; })[0];
  }

  tile::Builder &b;
  const Emitter &emitter;
  Type element;
  IndexRef index;
  const Site &site;
};

} // namespace

Value emitPlainAnchor(tile::Builder &b, const Emitter &emitter, Operation *op, IndexRef index,
                      const Site &site) {
  PlainAnchor plain(b, emitter, elementTypeOf(op->getResult(0)), index, site);
  return TypeSwitch<Operation *, Value>(op).Case<ReduceOp, MatMulOp, WindowOp, ConvOp>(
      [&](auto anchor) { return plain.emit(anchor); });
}

Values accumulate(tile::Builder &b, Combiner combiner, Expr count, ValueRange identities,
                  function_ref<Values(Expr, ValueRange)> step) {
  bool rounds = combiner == Combiner::Sum && isa<FloatType>(getElementTypeOrSelf(identities[0]));
  if (!rounds || count.range().high <= sumChunk)
    return b.loop(count, identities, step);
  return b.loop(ceilDiv(count, sumChunk), identities, [&](Expr chunk, ValueRange totals) {
    Expr first = chunk * sumChunk;
    Values sums = b.loop(min(count - first, sumChunk), identities,
                         [&](Expr i, ValueRange partial) { return step(first + i, partial); });
    for (auto [sum, total] : llvm::zip(sums, totals))
      sum = arith::AddFOp::create(b, total, sum);
    return sums;
  });
}

} // namespace corbel
