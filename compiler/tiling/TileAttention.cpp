// Tiles attention with an online softmax, so that no queries × keys matrix exists. A work item is
// a block of queries of one head:
//
//   for each block of keys:
//     copy its keys, transposed, and its values to scratch         (where loads go through caches)
//     for each tile of queries:
//       scores = queries × keys
//       raise the running maximum; weights = exp(scores - maximum); update the running sum
//       output = output × exp(old maximum - maximum) + weights × values
//   store output / sum

#include "compiler/tiling/Attention.h"
#include "compiler/tiling/Elementwise.h"

using namespace mlir;

namespace corbel {
namespace {

using namespace graph;
using tile::columnAxis;
using tile::rowAxis;

/// A matrix in scratch, stored as panels of columns.
struct Panels {
  Value buffer;
  int64_t rows = 0, width = 0;

  Expr offset(const Span &down, const Span &across) const {
    return (floorDiv(across.position, width) * rows + down.position) * width +
           mod(across.position, width);
  }
};

class AttentionTiling : Attention {
public:
  explicit AttentionTiling(const Attention &attention)
      : Attention(attention), blockQueries(s.blockRows * s.rows),
        blockKeys(s.blockColumns * s.columns),
        lanes(kernel.style.peelsEdges() ? kernel.granule(columnAxis) : s.columns) {
    if (kernel.style.hasCaches) {
      keyPanels = allocate(depth, blockKeys, s.columns);
      valuePanels = allocate(blockKeys, width, s.columns);
    }
    scores = allocate(s.rows, blockKeys, blockKeys);
    output = allocate(blockQueries, width, paddedWidth());
    maxima = allocate(blockQueries, 1, 1);
    sums = allocate(blockQueries, 1, 1);
  }

  void run() {
    beginItem(blockQueries);
    int64_t few = operands.fewestQueries;
    if (!kernel.style.hasCaches || isLessEqual(queries, few) == Answer::No)
      return emitItem(s.rows, /*sharesKeys=*/kernel.style.hasCaches);
    // Decoding has one token, for which a taller tile would repeat all the work.
    b.when(few - queries, [&] { emitItem(std::min(few, s.rows), /*sharesKeys=*/false); });
    if (queries != few)
      b.when(queries - few - 1, [&] { emitItem(s.rows, /*sharesKeys=*/true); });
  }

private:
  void emitItem(int64_t tileRows, bool sharesKeys) {
    // What is read once needs no copy, unless it must be transposed.
    stagesValues = sharesKeys;
    stagesKeys = sharesKeys || (kernel.style.hasCaches && !operands.pageKeys);
    Expr ownQueries = min(queries - firstQuery, blockQueries);
    auto forQueryTiles = [&](function_ref<void(const Span &)> body) {
      b.loop(ceilDiv(ownQueries, tileRows),
             [&](Expr i) { body({rowAxis, i * tileRows, tileRows}); });
    };

    forQueryTiles([&](const Span &rows) { clear(rows); });
    b.loop(blocksOf(blockKeys), [&](Expr block) {
      firstKey = beginBlock(block, blockKeys);
      ownKeys =
          mod(visited.end, blockKeys) == 0 ? blockKeys : min(visited.end - firstKey, blockKeys);
      if (stagesKeys)
        stageKeys();
      if (stagesValues)
        stageValues();
      forQueryTiles([&](const Span &rows) {
        b.barrier();
        score(rows);
        b.barrier();
        Value decay = weigh(rows);
        b.barrier();
        addValues(rows, decay);
      });
    });
    b.barrier();
    finish(ownQueries);
  }

  int64_t paddedWidth() const { return int64_t(llvm::alignTo(width, s.columns)); }

  Panels allocate(int64_t rows, int64_t columns, int64_t panelWidth) {
    return {b.scratch(rows * int64_t(llvm::alignTo(columns, panelWidth)), kernel.element), rows,
            panelWidth};
  }

  Value load(const Panels &matrix, const Span &down, const Span &across) {
    return b.load(matrix.buffer, matrix.offset(down, across), {}, {down.size, across.size});
  }
  void store(Value tile, const Panels &matrix, const Span &down, const Span &across) {
    b.store(tile, matrix.buffer, matrix.offset(down, across));
  }
  /// The one column of a statistic.
  static Span only() { return {columnAxis, 0, 1}; }

  Value readQueries(const Span &rows, const Span &across) {
    Index index = operands.inQueries(query(rows), across.position);
    return zeroOutside(across, kernel.emitter().emit(operands.query, index, siteOf(rows, across)));
  }
  Value readKeys(const Span &down, const Span &across) {
    // Keys past the end repeat the last, so that whole rows of the source can be loaded.
    Expr key = firstKey + across.position;
    Index index = operands.inKeys(readable(across).guards.empty() ? key : min(key, visited.end - 1),
                                  down.position);
    return zeroOutside(
        down, kernel.emitter().emit(operands.key, index, {{down.size, across.size}, down.guards}));
  }
  Value readValues(const Span &down, const Span &across) {
    Index index = operands.inValues(firstKey + down.position, across.position);
    return zeroOutside(
        down, kernel.emitter().emit(operands.value, index, siteOf(readable(down), across)));
  }

  void stageKeys() {
    kernel.forTiles(columnAxis, ownKeys, lanes, {}, [&](const Span &across) {
      kernel.forTiles(rowAxis, depth, lanes, {}, [&](const Span &down) {
        store(readKeys(down, across), keyPanels, down, across);
      });
    });
  }

  void stageValues() {
    kernel.forTiles(rowAxis, ownKeys, 1, {}, [&](const Span &down) {
      kernel.forTiles(columnAxis, width, s.columns, {}, [&](const Span &across) {
        store(readValues(down, across), valuePanels, down, across);
      });
    });
  }

  void clear(const Span &rows) {
    store(b.number(-HUGE_VAL, kernel.element, {rows.size, 1}), maxima, rows, only());
    store(b.number(0, kernel.element, {rows.size, 1}), sums, rows, only());
    kernel.forTiles(columnAxis, width, s.columns, {}, [&](const Span &columns) {
      store(b.number(0, kernel.element, {rows.size, columns.size}), output, rows, columns);
    });
  }

  void score(const Span &rows) {
    kernel.forTiles(columnAxis, ownKeys, s.columns, {}, [&](const Span &columns) {
      Site site = siteOf(rows, columns);
      Value zero = b.number(0, kernel.element, site.sizes);
      Value tile = kernel.forDepth(
          depth, s.depth, zero, [&](const Span &across, const Span &down, Value sum) {
            Value q = readQueries(rows, across);
            return b.dot(q, stagesKeys ? load(keyPanels, down, columns) : readKeys(down, columns),
                         sum);
          });
      store(scoresOf(tile, rows, firstKey, columns), scores, local(rows), columns);
    });
  }

  /// Turns the scores into weights, and returns the factor by which earlier weights have shrunk.
  Value weigh(const Span &rows) {
    auto sweep = [&](Value initial, function_ref<Value(const Span &, Value, Value)> step) {
      return b.loop(ceilDiv(ownKeys, lanes), initial, [&](Expr i, Value total) {
        Span columns(columnAxis, i * lanes, lanes);
        return step(columns, load(scores, local(rows), columns), total);
      });
    };
    // A NaN score may be lost from the maximum, since it makes the sum NaN regardless.
    Value before = load(maxima, rows, only());
    Value largest =
        sweep(b.broadcast(before, {rows.size, lanes}),
              [&](const Span &, Value x, Value total) { return emitQuickMax(b, x, total); });
    largest = b.reduce(arith::AtomicRMWKind::maxnumf, largest, columnAxis);
    Value shift = shiftFor(largest);

    Value sum = sweep(b.number(0, kernel.element, {rows.size, lanes}),
                      [&](const Span &columns, Value x, Value total) {
                        Value weights = exponential(x, shift);
                        store(weights, scores, local(rows), columns);
                        return apply(MapKind::Add, total, weights);
                      });
    Value decay = exponential(before, shift);
    Value earlier = load(sums, rows, only());
    sum = b.multiplyAdd(earlier, decay, b.reduce(arith::AtomicRMWKind::addf, sum, columnAxis));
    b.barrier();
    store(largest, maxima, rows, only());
    store(sum, sums, rows, only());
    return decay;
  }

  void addValues(const Span &rows, Value decay) {
    kernel.forTiles(columnAxis, width, s.columns, {}, [&](const Span &columns) {
      // Each block is summed on its own, so that rounding errors do not grow with the keys.
      Value zero = b.number(0, kernel.element, {rows.size, columns.size});
      Value total = kernel.forDepth(
          ownKeys, s.depth, zero, [&](const Span &across, const Span &down, Value sum) {
            Value weights = load(scores, local(rows), across);
            return b.dot(
                weights,
                stagesValues ? load(valuePanels, down, columns) : readValues(down, columns), sum);
          });
      Value earlier = load(output, rows, columns);
      store(b.multiplyAdd(earlier, b.broadcast(decay, tile::sizesOf(total)), total), output, rows,
            columns);
    });
  }

  void finish(Expr ownQueries) {
    kernel.forTiles(rowAxis, ownQueries, kernel.style.peelsEdges() ? 1 : s.rows, {},
                    [&](const Span &rows) {
                      Division division(*this, rows, load(sums, rows, only()));
                      kernel.forTiles(columnAxis, width, s.columns, {}, [&](const Span &columns) {
                        division.finish(load(output, rows, columns), columns);
                      });
                    });
  }

  /// The same rows, counted from the tile's first.
  static Span local(const Span &rows) { return {rowAxis, 0, rows.size}; }

  int64_t blockQueries, blockKeys;
  /// The columns that a softmax step takes.
  int64_t lanes;
  Panels keyPanels, valuePanels, scores, output, maxima, sums;
  /// The block of keys that is being emitted.
  Expr firstKey, ownKeys;
  bool stagesKeys = false, stagesValues = false;
};

} // namespace

void tileAttentionInScratch(const Attention &attention) { AttentionTiling(attention).run(); }

} // namespace corbel
