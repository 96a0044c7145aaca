// The gradients of the operations that only move elements, which move them back.

#include "compiler/import/Scatter.h"
#include "compiler/training/Gradients.h"

using namespace mlir;

namespace corbel::training {

using namespace graph;

namespace {

/// The gradient `g` of a tensor that read its source through `map`.
struct Reading {
  Tensor g;
  Index map;

  Index index() const { return identityMap(g.shape()); }

  /// Makes two axes of each that the map divides, so that a repeat becomes a broadcast.
  void splitDividedAxes() {
    for (int64_t axis = g.rank() - 1; axis >= 0; --axis)
      if (std::optional<Expr> run = divisorOf(axis)) {
        g = g.split(axis, {floorDiv(g.size(axis), *run), *run});
        Index before = index();
        before[axis] = before[axis] * *run + before[axis + 1];
        before.erase(before.begin() + axis + 1);
        map = applyMap(map, before);
      }
  }

  std::optional<Expr> divisorOf(int64_t axis) const {
    for (Expr e : map)
      for (const Term &term : e.terms())
        for (const Atom *atom : term.factors)
          if ((atom->kind == Atom::Kind::FloorDiv || atom->kind == Atom::Kind::Mod) &&
              atom->lhs == index()[axis] && atom->rhs.isConstant() &&
              mod(g.size(axis), atom->rhs) == 0)
            return atom->rhs;
    return std::nullopt;
  }

  void sumBroadcasts() {
    Index all = index();
    auto axes = llvm::filter_to_vector<6>(llvm::seq(g.rank()), [&](int64_t axis) {
      return llvm::none_of(map, [&](Expr e) { return e.dependsOn(all[axis]); });
    });
    g = total(g, axes);
    map = applyMap(map, corbel::interleave(axes, Index(axes.size(), 0), index()));
  }

  /// Null unless the map only reshapes and transposes a box of `source`.
  Tensor asBox(ShapeRef source) const {
    if (std::optional<Index> inverse = invertMap(map, source, g.shape()))
      return g.view(source, *inverse);
    Index last = llvm::map_to_vector<4>(g.shape(), [](Expr size) { return size - 1; });
    Index low = applyMap(map, Index(g.rank(), 0)), inner(map);
    Shape box = applyMap(map, last);
    for (size_t axis : llvm::seq(source.size())) {
      box[axis] += 1 - low[axis];
      inner[axis] += -low[axis];
    }
    std::optional<Index> inverse = invertMap(inner, box, g.shape());
    return inverse ? g.view(box, *inverse).pad(low, source, zeroOf(g)) : Tensor();
  }

  /// Null unless the map only reverses and rotates axes, as a rotary embedding does.
  Tensor asRotation(ShapeRef source) const {
    if (source != g.shape())
      return {};
    Index inverse = index(), first = applyMap(map, Index(g.rank(), 0));
    for (auto [i, e, start, size] : llvm::zip_equal(inverse, map, first, source)) {
      if (e == i || e == size - 1 - i)
        i = e;
      else if (e == mod(i + start, size))
        i = mod(i + size - start, size);
      else
        return {};
    }
    return g.view(source, inverse);
  }
};

} // namespace

Tensor gradient(ViewOp op, unsigned, Tensor g) {
  ShapeRef source = shapeOf(op.getSource());
  Reading reading{g, Index(op.getMap())};
  for (bool isSimplified : {false, true}) {
    if (isSimplified) {
      reading.splitDividedAxes();
      reading.sumBroadcasts();
    }
    if (Tensor moved = reading.asRotation(source))
      return moved;
    if (Tensor moved = reading.asBox(source))
      return moved;
  }
  return scatter(zerosLike(g.builder(), op.getSource()), {}, {}, reading.map, reading.g,
                 {.combiner = Combiner::Sum});
}

/// The part of `g` in which `source` was put at `low`.
static Tensor crop(Tensor g, IndexRef low, Value source) {
  return g.pad(llvm::map_to_vector(low, std::negate()), shapeOf(source), zeroOf(g));
}

Tensor gradient(PadOp op, unsigned, Tensor g) { return crop(g, op.getLow(), op.getSource()); }

Tensor gradient(ConcatOp op, unsigned operand, Tensor g) {
  auto axis = int64_t(op.getAxis());
  Expr start = 0;
  for (Value earlier : op.getInputs().take_front(operand))
    start += shapeOf(earlier)[axis];
  return g.slice(axis, start, shapeOf(op.getOperand(operand))[axis]);
}

Tensor gradient(PlaceOp op, unsigned operand, Tensor g) {
  Builder &b = g.builder();
  if (operand == op.getSourceMutable().getOperandNumber())
    return crop(g, op.getLow(), op.getSource());
  return b.make<PlaceOp>(op.getType(), g, zerosLike(b, op.getSource()), op.getLow());
}

Tensor gradient(GatherOp op, unsigned, Tensor g) {
  Builder &b = g.builder();
  return scatter(zerosLike(b, op.getSource()), op.getAxes(), b.tensorsOf(op.getIndices()),
                 op.getMap(), g, {.combiner = Combiner::Sum});
}

Tensor gradient(ScatterOp op, unsigned operand, Tensor g) {
  Builder &b = g.builder();
  std::optional<Combiner> combiner = op.getCombiner();
  if (combiner && combiner != Combiner::Sum)
    return {};
  SmallVector<Tensor> indices = b.tensorsOf(op.getIndices());
  Tensor mask(b, op.getMask()), updates(b, op.getUpdates());
  auto overwrite = [&](Tensor target, Tensor with) {
    return scatter(target, op.getAxes(), indices, op.getMap(), with,
                   {.mask = mask, .unique = op.getUnique()});
  };
  if (operand == 0)
    return combiner ? g : overwrite(g, zerosLike(b, updates));

  auto readBack = [&](Tensor x) {
    if (indices.empty())
      return x.view(updates.shape(), op.getMap());
    auto valid =
        llvm::map_to_vector(indices, [&](Tensor i) { return mask ? where(mask, i, 0) : i; });
    return gather(x, op.getAxes(), valid, op.getMap());
  };
  Tensor part = mask ? where(mask, readBack(g), 0) : readBack(g);
  if (combiner || op.getUnique())
    return part;
  // Of updates that meet, only the last has an effect.
  Tensor number = b.iota(linearize(identityMap(updates.shape()), updates.shape()), updates.shape());
  Tensor winners = overwrite(b.splat(-1, number.type(), g.shape()), number);
  return where(equal(readBack(winners), number), part, 0);
}

} // namespace corbel::training
