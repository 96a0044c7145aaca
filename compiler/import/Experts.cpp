// Products with matrices that data chooses from a table. Rows that choose the same matrix are
// brought together in blocks, which are then a batch of ordinary products.

#include "compiler/import/Experts.h"

#include "compiler/import/Builder.h"
#include "compiler/import/Gather.h"
#include "compiler/import/Scan.h"
#include "compiler/import/Scatter.h"

using namespace mlir;
using namespace corbel::graph;
#include "compiler/decoder/Decoder.h"

namespace corbel::importer {
namespace {

/// Enough rows to repay loading a weight, and few enough to waste little where a block is not full.
constexpr int64_t blockRows = 6;
/// A smaller matrix stays in the first caches, and is multiplied in less time than it takes to
/// route.
constexpr int64_t smallMatrix = 1 << 14;

/// [B, R, K] × [B, K, N]. A kernel reads such a gather in place: see `Product::chosenMatrices`.
Tensor multiplyBlocks(Tensor blocks, Tensor table, Tensor choices) {
  return matmul(blocks, take(table, 0, choices));
}

/// A batch of matrices, as the table that they are from and each one's number.
struct Chosen {
  Tensor table, choices;
};

std::optional<Chosen> asChosen(Tensor x) {
  auto view = x.value().getDefiningOp<ViewOp>();
  auto gather = (view ? view.getSource() : x.value()).getDefiningOp<GatherOp>();
  if (!gather || gather.getAxes().size() != 1 || x.rank() < 3)
    return std::nullopt;
  Index own = identityMap(x.shape()), at = view ? Index(view.getMap()) : own;
  Value indices = gather.getIndices().front();
  auto spread = indices.getDefiningOp<ViewOp>();
  Index chooser = spread ? applyMap(spread.getMap(), at) : at, rest = applyMap(gather.getMap(), at);
  auto dependsOn = [](IndexRef map, IndexRef axes) {
    return llvm::any_of(map, [&](Expr e) {
      return llvm::any_of(axes, [&](Expr axis) { return e.dependsOn(axis); });
    });
  };
  if (dependsOn(chooser, IndexRef(own).take_back(2)) || dependsOn(rest, IndexRef(own).drop_back(2)))
    return std::nullopt;

  Tensor source(x.builder(), gather.getSource());
  Shape shape{source.size(gather.getAxes().front()), x.size(-2), x.size(-1)};
  Index entry = identityMap(shape), within(x.rank() - 2, 0);
  within.append({entry[1], entry[2]});
  return Chosen{
      source.view(shape, corbel::interleave(gather.getAxes(), entry[0], applyMap(rest, within))),
      Tensor(x.builder(), spread ? spread.getSource() : indices)
          .view(x.shape().drop_back(2), chooser)};
}

} // namespace

Tensor multiplyByChosen(Tensor rows, Tensor table, Tensor choices) {
  Builder &builder = rows.builder();
  Expr count = rows.size(0), matrices = table.size(0);
  // A generator's tokens are kept apart, so that none depends on what it is batched with.
  if (isLessEqual(count, matrices) == Answer::Yes || count.dependsOn(decoder::tokens()) ||
      isLess(table.size(1) * table.size(2), smallMatrix) == Answer::Yes)
    return multiplyBlocks(rows.unsqueeze(1), table, choices).merge(0, 2);

  // Each matrix gets as many blocks as its rows need, and each row the next place in them.
  Tensor numbers = builder.iota(Expr::index(0, matrices), matrices);
  Tensor picks = equal(take(numbers, 0, choices).unsqueeze(1), numbers).cast(builder.getI64Type());
  Tensor room = ((picks.sum(0) + (blockRows - 1)) / blockRows * blockRows).merge(0, 2);
  Tensor earlier = scan(picks, Combiner::Sum, 0, {.exclusive = true});
  Tensor places = take(scan(room, Combiner::Sum, 0, {.exclusive = true}), 0, choices) +
                  takeAlong(earlier, 1, choices.unsqueeze(1)).merge(0, 2);

  // This many blocks always suffice. A place that is left over repeats the first row.
  Expr blocks = floorDiv(count + min(count, matrices) * (blockRows - 1), blockRows);
  Tensor sources = scatterAlong(builder.iota(0, blocks * blockRows), 0, places,
                                positionsAlong(places, 0), {.unique = true})
                       .reshape({blocks, blockRows});
  Tensor products = multiplyBlocks(take(rows, 0, sources), table,
                                   take(choices, 0, sources.slice(1, 0, 1).merge(0, 2)));
  return take(products.merge(0, 2), 0, places);
}

Tensor matchChosenProduct(Tensor a, Tensor b) {
  if (a.rank() < 2 || b.rank() < 2)
    return {};
  std::optional<Chosen> chosen = a.size(-2) == 1 ? asChosen(b) : std::nullopt;
  bool isOnLeft = !chosen;
  if (isOnLeft && b.size(-1) == 1)
    chosen = asChosen(a.moveAxis(-1, -2));
  if (!chosen)
    return {};

  Builder &builder = a.builder();
  checkSameType(a, b);
  builder.unify(a.size(-1), b.size(-2), "inner sizes differ: {0} × {1}", a, b);
  Shape shape = broadcastShapes(builder, a.shape().drop_back(2), b.shape().drop_back(2));
  Expr count = product(shape), depth = chosen->table.size(1);
  Tensor choices = chosen->choices.broadcastTo(shape).reshape(count);
  Tensor vectors = (isOnLeft ? b : a).merge(-2, 2);
  shape.push_back(vectors.size(-1));
  Tensor rows = vectors.broadcastTo(shape).reshape({count, shape.back()}).conformTo({count, depth});
  shape.back() = a.size(-2);
  shape.push_back(b.size(-1));
  return multiplyByChosen(rows, chosen->table, choices).reshape(shape);
}

} // namespace corbel::importer
