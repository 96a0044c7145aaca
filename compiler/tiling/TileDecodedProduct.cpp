// Tiles a product whose weights are decoded as they are read, for a target with no place to stage a
// dot's operands. A work item is a band of rows against one panel.
//
// A few rows, as when a model generates text, each decode the panel in registers: memory holds only
// the codes, and sets the pace. More rows decode a chunk of the depth into scratch, and share it.

#include "compiler/layout/Product.h"
#include "compiler/tiling/Kernel.h"
#include "compiler/tiling/LinearCodes.h"
#include "dialects/graph/Precision.h"

using namespace mlir;

namespace corbel {
namespace {

using tile::columnAxis;
using tile::rowAxis;

/// Decoding an element costs about as much as three rows' use of it does.
constexpr int64_t maxDirectRows = 3;
/// So this many tiles of rows make it a small part of the work.
constexpr int64_t bandTiles = 24;
/// A row's step is as long as the usual block that shares a scale, or else as the shortest.
constexpr int64_t longStep = 32, shortStep = 16;
/// A decoded chunk should stay in the first cache.
constexpr int64_t chunkElements = 8192;

class DecodedProductTiling {
public:
  DecodedProductTiling(Kernel &kernel, Product matched)
      : kernel(kernel), b(kernel.b), product(std::move(matched)),
        s(kernel.choose(product.workload())), depth(product.depth.back()),
        bandRows(bandTiles * s.rows), item(b.grid({product.batch, ceilDiv(product.rows, bandRows),
                                                   ceilDiv(product.columns, s.columns)})),
        firstRow(item[1] * bandRows), height(min(product.rows - firstRow, bandRows)),
        columns(columnAxis, item[2] * s.columns, s.columns, product.columns),
        sums(b.scratch(bandRows * s.columns, kernel.element)) {
    OpBuilder graph = kernel.graphBuilder();
    lhs = product.lhs(graph);
    rhs = product.rhs(graph);
    linear = LinearCodes::match(rhs);
    if (mod(product.columns, s.columns) == 0)
      columns.guards.clear();
  }

  void run() {
    bool sumsAlike = kernel.anchor->hasAttr(graph::blockwiseAttribute);
    b.when(maxDirectRows - height, [&] {
      b.loop(height, [&](Expr row) { sumsAlike ? multiplyAsInBand(row) : multiplyRow(row); });
    });
    b.when(height - 1 - maxDirectRows, [&] { multiplyBand(); });
    b.barrier();
    b.loop(height, [&](Expr row) {
      Span line(rowAxis, row, 1);
      kernel.finish(load(sums, line),
                    product.resultIndex(item[0], firstRow + row, columns.position),
                    siteOf(line, columns));
    });
  }

private:
  void multiplyRow(Expr row) {
    Span line(rowAxis, row, 1);
    int64_t step = sharesScale(longStep) ? longStep : shortStep;
    Value sum = kernel.forDepth(
        depth, step, zeros(line), [&](const Span &across, const Span &down, Value partial) {
          Value x = inputs(line, 0, across);
          if (!sharesScale(step))
            return b.dot(x, decode(0, down), partial);
          Value block = b.dot(
              x, linear->centered(b, kernel.emitter(), inRhs(down.position), siteOf(down, columns)),
              zeros(line));
          return b.multiplyAdd(
              block, linear->scale(kernel.emitter(), inRhs(down.origin), siteOf(line, columns)),
              partial);
        });
    store(sum, sums, line);
  }

  /// Whether a whole step of the depth has one scale, which can then be applied to its sum.
  bool sharesScale(int64_t step) const {
    Expr lane = Expr::lane(rowAxis, step),
         number = Expr::lane(columnAxis, estimate(ceilDiv(depth, step)));
    return linear && !linear->scaleVariesAlong(lane, {0, number * step + lane, 0});
  }

  int64_t chunk() const {
    return int64_t(llvm::alignTo(divideUp(chunkElements, s.columns), longStep));
  }
  void forChunks(function_ref<void(Expr start, Expr length)> body) {
    b.loop(ceilDiv(depth, chunk()), [&](Expr number) {
      Expr start = number * chunk();
      body(start, mod(depth, chunk()) == 0 ? chunk() : min(depth - start, chunk()));
    });
  }

  void addChunk(const Span &rows, Expr start, Expr length,
                function_ref<Value(const Span &)> weights) {
    Value sum = kernel.forDepth(length, s.depth, load(sums, rows),
                                [&](const Span &across, const Span &down, Value partial) {
                                  Value x = inputs(rows, start, across);
                                  return b.dot(x, weights(down), partial);
                                });
    store(sum, sums, rows);
  }

  /// Slower than `multiplyRow`, but it rounds as a band does.
  void multiplyAsInBand(Expr row) {
    Span line(rowAxis, row, 1);
    store(zeros(line), sums, line);
    forChunks([&](Expr start, Expr length) {
      addChunk(line, start, length, [&](const Span &down) { return decode(start, down); });
    });
  }

  void multiplyBand() {
    auto forRowTiles = [&](function_ref<void(const Span &)> body) {
      b.loop(ceilDiv(height, s.rows),
             [&](Expr tile) { body(Span(rowAxis, tile * s.rows, s.rows)); });
    };
    forRowTiles([&](const Span &rows) { store(zeros(rows), sums, rows); });

    Value decoded = b.scratch(chunk() * s.columns, kernel.element);
    forChunks([&](Expr start, Expr length) {
      kernel.forTiles(rowAxis, length, s.depth, std::nullopt,
                      [&](const Span &down) { store(decode(start, down), decoded, down); });
      b.barrier();
      forRowTiles([&](const Span &rows) {
        addChunk(rows, start, length, [&](const Span &down) { return load(decoded, down); });
      });
      b.barrier();
    });
  }

  /// A row past the end repeats the last one, and its sums are never read.
  Value inputs(const Span &rows, Expr start, const Span &across) {
    Expr row = min(firstRow + rows.position, product.rows - 1);
    return kernel.emitter().emit(lhs, {item[0], row, start + across.position},
                                 {{rows.size, across.size}, {}});
  }

  Index inRhs(Expr k) const { return {item[0], k, columns.position}; }

  Value decode(Expr start, const Span &down) {
    Index index = inRhs(start + down.position);
    Site site = siteOf(down, columns);
    if (!linear)
      return kernel.emitter().emit(rhs, index, site);
    Value centered = linear->centered(b, kernel.emitter(), index, site);
    return arith::MulFOp::create(b, centered, linear->scale(kernel.emitter(), index, site));
  }

  /// Scratch holds rows as wide as the panel.
  Expr offsetOf(const Span &rows) const {
    return rows.position * s.columns + Expr::lane(columnAxis, s.columns);
  }
  Value load(Value scratch, const Span &rows) {
    return b.load(scratch, offsetOf(rows), {}, {rows.size, s.columns});
  }
  void store(Value tile, Value scratch, const Span &rows) {
    b.store(tile, scratch, offsetOf(rows));
  }
  Value zeros(const Span &rows) { return b.number(0, kernel.element, {rows.size, s.columns}); }

  Kernel &kernel;
  tile::Builder &b;
  Product product;
  Schedule s;
  Expr depth;
  int64_t bandRows;
  /// This work item's batch, band and panel, and the rows and columns that those stand for.
  Index item;
  Expr firstRow, height;
  Span columns;
  Value sums, lhs, rhs;
  std::optional<LinearCodes> linear;
};

} // namespace

void tileDecodedProduct(Kernel &kernel) {
  DecodedProductTiling(kernel, *Product::match(kernel.anchor)).run();
}

} // namespace corbel
