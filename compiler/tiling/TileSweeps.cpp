// Tiles reductions, softmax and norms. Each stage sweeps the reduced axes, with partial results in
// a whole tile that is reduced once at the end:
//
//   for each tile of the kept axes:
//     statistic = reduce(for each tile of the reduced axes: combine)      (one to two stages)
//     for each tile of the reduced axes: store(f(source, statistics))     (not for a reduction)
//
// Columns always follow the innermost axis, so the sweep runs along rows if that axis is reduced,
// and else down columns.

#include "compiler/tiling/Elementwise.h"
#include "compiler/tiling/Kernel.h"
#include "compiler/tiling/PlainAnchors.h"

using namespace mlir;

namespace corbel {
namespace {

using namespace graph;
using tile::Values;

class Sweeps {
public:
  explicit Sweeps(Kernel &kernel)
      : kernel(kernel), b(kernel.b), source(kernel.anchor->getOperand(0)),
        axes(kernel.anchor->getAttrOfType<DenseI64ArrayAttr>("axes")), space{shapeOf(source)} {
    Space::Axes keptAxes = otherAxes(axes, rankOf(source));
    Index index = identityMap(space.shape), accesses = accessesOf(source, index);
    if (!isa<ReduceOp>(kernel.anchor))
      llvm::append_range(accesses, kernel.accesses());
    auto innermost = llvm::find_if(llvm::reverse(index), [](Expr i) { return i != 0; });
    alongRows = llvm::is_contained(axes, index.rend() - innermost - 1);

    ArrayRef<int64_t> inner = alongRows ? axes : keptAxes;
    space.columns = contiguousRun(space.shape, inner, accesses);
    space.outer.assign(inner.begin(), inner.end() - space.columns.size());
    space.rows = alongRows ? keptAxes : Space::Axes(axes);
  }

  void run() {
    Expr outer = space.extent(space.outer), rows = space.extent(space.rows);
    Expr columns = space.extent(space.columns);
    Schedule s = kernel.choose({alongRows ? Workload::Kind::AlongRows : Workload::Kind::DownColumns,
                                kernel.element, alongRows ? 1 : outer, rows, columns});
    sweptAxis = alongRows ? tile::columnAxis : tile::rowAxis;
    sweptExtent = alongRows ? columns : rows;
    sweptSize = alongRows ? s.columns : s.rows;
    Expr keptExtent = alongRows ? rows : columns;
    int64_t keptSize = alongRows ? s.rows : s.columns,
            tiles = alongRows ? s.blockRows : s.blockColumns;

    Index item = b.grid({alongRows ? 1 : outer, ceilDiv(keptExtent, keptSize * tiles)});
    keptOuter = item[0];
    kernel.forTiles(1 - sweptAxis, keptExtent, keptSize, Share{item[1], tiles},
                    [&](const Span &span) {
                      kept = &span;
                      TypeSwitch<Operation *>(kernel.anchor)
                          .Case<ReduceOp, SoftmaxOp, NormalizeOp>([&](auto op) { emit(op); });
                    });
  }

private:
  void emit(ReduceOp op) {
    Value total = sweep(op.getCombiner(), 1, [](Value x) { return Values{x}; })[0];
    Span none(sweptAxis, 0, 1);
    kernel.finish(total, permute(indexAt(0, none), otherAxes(axes, rankOf(source))), siteAt(none));
  }

  void emit(SoftmaxOp) {
    Value largest = sweep(Combiner::Max, 1, [](Value x) { return Values{x}; })[0];
    auto weigh = [&](Value x) { return math::ExpOp::create(b, apply(MapKind::Sub, x, largest)); };
    Value sum = sweep(Combiner::Sum, 1, [&](Value x) { return Values{weigh(x)}; })[0];
    Value scale = apply(MapKind::Div, b.numberLike(1, sum), sum);
    finish([&](Value x) { return apply(MapKind::Mul, weigh(x), scale); });
  }

  void emit(NormalizeOp op) {
    Value count = b.index(product(permute(space.shape, axes)));
    count = arith::SIToFPOp::create(b, kernel.element,
                                    arith::IndexCastOp::create(b, b.getI64Type(), count));
    auto means = [&](size_t number, function_ref<Values(Value)> terms) {
      Values sums = sweep(Combiner::Sum, number, terms);
      for (Value &sum : sums)
        sum = apply(MapKind::Div, sum, count);
      return sums;
    };
    auto square = [&](Value x) { return apply(MapKind::Mul, x, x); };
    auto inverseRoot = [&](Value x) {
      x = apply(MapKind::Add, x, b.numberLike(op.getEpsilon().convertToDouble(), x));
      return apply(MapKind::Div, b.numberLike(1, x), math::SqrtOp::create(b, x));
    };
    if (!op.getCentered()) {
      Value scale = inverseRoot(means(1, [&](Value x) { return Values{square(x)}; })[0]);
      return finish([&](Value x) { return apply(MapKind::Mul, x, scale); });
    }
    // The second sweep also measures the first one's rounding error, which is all that is left of
    // the data when its mean is large.
    Value mean = means(1, [](Value x) { return Values{x}; })[0];
    Values moments = means(2, [&](Value x) {
      Value deviation = apply(MapKind::Sub, x, mean);
      return Values{deviation, square(deviation)};
    });
    Value variance = apply(MapKind::Sub, moments[1], square(moments[0]));
    Value scale = inverseRoot(apply(MapKind::Max, variance, b.numberLike(0, variance)));
    finish([&](Value x) {
      return apply(MapKind::Mul, apply(MapKind::Sub, apply(MapKind::Sub, x, mean), moments[0]),
                   scale);
    });
  }

  /// `y` may be a statistic, which is stretched to the tile.
  Value apply(MapKind kind, Value x, Value y) {
    return emitMap(b, kind, elementTypeOf(source), {x, b.broadcast(y, tile::sizesOf(x))});
  }

  Index indexAt(Expr sweptOuter, const Span &swept) const {
    return alongRows ? space.at(sweptOuter, kept->position, swept.position)
                     : space.at(keptOuter, swept.position, kept->position);
  }

  Site siteAt(const Span &swept) const {
    return alongRows ? siteOf(*kept, swept) : siteOf(swept, *kept);
  }

  Expr sweptOuterExtent() const { return alongRows ? space.extent(space.outer) : 1; }

  /// Combines `number` functions of the source over the reduced axes.
  Values sweep(Combiner combiner, size_t number, function_ref<Values(Value)> terms) {
    Type element = elementTypeOf(source);
    Value none =
        emitNumber(b, identityOf(combiner, element), siteAt({sweptAxis, 0, sweptSize}).sizes);
    Values identities(number, none);
    auto merge = [&](ValueRange totals, Values parts) {
      for (auto [part, total] : llvm::zip(parts, totals))
        part = apply(mapKindOf(combiner), total, part);
      return parts;
    };
    auto line = [&](Expr outer) {
      auto step = [&](Expr origin, std::optional<Expr> end, ValueRange totals) {
        Span swept(sweptAxis, origin, sweptSize, end);
        Values parts = terms(kernel.emitter().emit(source, indexAt(outer, swept), siteAt(swept)));
        for (Value &part : parts)
          part = b.where(swept.guards, part, none);
        return merge(totals, parts);
      };
      bool peels = kernel.style.peelsEdges();
      Expr tiles = ceilDiv(sweptExtent, sweptSize);
      Expr main = peels ? floorDiv(sweptExtent, sweptSize) : tiles;
      Values totals = accumulate(b, combiner, main, identities, [&](Expr i, ValueRange partial) {
        return step(i * sweptSize, peels ? std::nullopt : std::optional(sweptExtent), partial);
      });
      return b.loop(min(tiles - main, 1), totals, [&](Expr, ValueRange partial) {
        return step(main * sweptSize, sweptExtent, partial);
      });
    };
    Values totals = sweptOuterExtent() == 1
                        ? line(0)
                        : accumulate(b, combiner, sweptOuterExtent(), identities,
                                     [&](Expr outer, ValueRange partial) {
                                       return merge(partial, line(outer));
                                     });
    for (Value &total : totals)
      total = b.reduce(reductionKind(combiner, element), total, sweptAxis);
    return totals;
  }

  /// Stores the anchor's result, which is a function of its source.
  void finish(function_ref<Value(Value)> result) {
    b.loop(sweptOuterExtent(), [&](Expr outer) {
      kernel.forTiles(sweptAxis, sweptExtent, sweptSize, {}, [&](const Span &swept) {
        Index index = indexAt(outer, swept);
        Site site = siteAt(swept);
        kernel.finish(result(kernel.emitter().emit(source, index, site)), index, site);
      });
    });
  }

  Kernel &kernel;
  tile::Builder &b;
  Value source;
  ArrayRef<int64_t> axes;
  /// Its outer axes are reduced ones if the sweep runs along rows, and else kept ones.
  Space space;
  bool alongRows = false;

  unsigned sweptAxis = 0;
  Expr sweptExtent;
  int64_t sweptSize = 0;
  /// The part of the kept axes that is being emitted.
  Expr keptOuter;
  const Span *kept = nullptr;
};

} // namespace

void tileSweeps(Kernel &kernel) { Sweeps(kernel).run(); }

} // namespace corbel
