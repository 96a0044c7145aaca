// Tiles matrix products and convolutions. A work item is one tile of rows against a block of
// column panels:
//
//   for each panel: accumulator = for each step of depth: dot(lhs tile, rhs tile, accumulator)
//
// Consecutive items take the next rows against the same block, whose weights stay in cache while
// the next block's are prefetched.

#include "compiler/layout/Product.h"
#include "compiler/tiling/Elementwise.h"
#include "compiler/tiling/Kernel.h"

using namespace mlir;

namespace corbel {
namespace {

using tile::columnAxis;
using tile::rowAxis;

/// An epilogue of more instructions than this is not unrolled over the accumulator, but runs as a
/// second stage in a loop: unrolled GELU takes eight times as long to compile, and spills.
constexpr int64_t maxUnrolledEpilogue = 7;
/// With fewer rows the weights stream by at the memory's pace, and the hardware follows.
constexpr int64_t minRowsToPrefetch = 3;

class ProductTiling {
public:
  ProductTiling(Kernel &kernel, Product matched)
      : kernel(kernel), b(kernel.b), product(std::move(matched)), work(product.workload()),
        s(kernel.choose(work)), own(kernel.rowsOf(product.rows)), end(own.first + own.count),
        rowTiles(ceilDiv(own.count, s.rows)), panels(ceilDiv(product.columns, s.columns)) {
    OpBuilder graph = kernel.graphBuilder();
    lhs = product.lhs(graph);
    rhs = product.rhs(graph);
    depth = product.depth;
    // A masked step wastes what is left of its tile, so short runs of channels are joined.
    if (!kernel.style.peelsEdges())
      depth = {corbel::product(depth)};
    if (kernel.style.peelsEdges() &&
        (kernel.elementwiseCost > maxUnrolledEpilogue || !kernel.storesContiguously() ||
         mod(product.columns, s.columns) != 0))
      staged = b.scratch(s.rows * blockWidth(), kernel.element);
  }

  void run() {
    Expr bands = s.bandRows && !kernel.isStage() ? ceilDiv(rowTiles, *s.bandRows) : 1;
    bandTiles = ceilDiv(rowTiles, max(bands, 1));
    Index item = kernel.grid({product.batch, bands, ceilDiv(panels, s.blockColumns), bandTiles});
    batch = item[0];
    block = item[2];
    tileInBand = item[3];
    Expr tile = item[1] * bandTiles + tileInBand;

    if (!kernel.style.peelsEdges() || s.rows == 1 || mod(own.count, s.rows) == 0)
      return b.when(rowTiles - 1 - tile, [&] {
        emitRows({rowAxis, own.first + tile * s.rows, s.rows,
                  kernel.style.peelsEdges() ? std::nullopt : std::optional(end)});
      });
    // Two heights share out the rows with none to spare: 49 is 4 × 6 + 5 × 5. Only a few row
    // counts, all small, leave the lower tiles with rows to mask.
    int64_t low = s.rows - 1;
    Expr tall = max(own.count - rowTiles * low, 0);
    bool isExact = own.granule >= low * (low - 1) || isNonNegative(own.count - rowTiles * low);
    b.when(tall - 1 - tile, [&] { emitRows({rowAxis, own.first + tile * s.rows, s.rows}); });
    // But one row is common, as in a classifier at batch 1, and is worth a tile of its own.
    bool mayBeSingle = low > 1 && !kernel.isStage() && atOnes(own.count) == 1;
    if (mayBeSingle)
      b.when(1 - own.count, [&] { emitRows({rowAxis, 0, 1}); });
    b.when(min(min(tile - tall, rowTiles - 1 - tile), mayBeSingle ? own.count - 2 : 0), [&] {
      emitRows({rowAxis, own.first + tall + tile * low, low,
                isExact ? std::nullopt : std::optional(end)});
    });
  }

private:
  int64_t blockWidth() const { return s.blockColumns * s.columns; }

  void emitRows(const Span &rows) {
    Expr firstPanel = block * s.blockColumns;
    b.loop(min(panels - firstPanel, s.blockColumns), [&](Expr panel) {
      // Known to be a panel that exists, it is read from packed weights without a mask.
      Expr number = firstPanel + panel;
      if (mod(product.columns, s.columns) != 0 && mod(panels, s.blockColumns) != 0)
        number = b.declare(b.index(number), panels);
      Span columns(columnAxis, number * s.columns, s.columns, product.columns);
      if (mod(product.columns, s.columns) == 0)
        columns.guards.clear();
      Value zero = b.number(0, kernel.element, {rows.size, columns.size});
      Value sum = multiply(rows, columns, panel, {}, zero);
      if (staged)
        b.store(sum, staged,
                Expr::lane(rowAxis, rows.size) * blockWidth() + panel * s.columns +
                    Expr::lane(columnAxis, s.columns));
      else
        kernel.finish(sum, product.resultIndex(batch, rows.position, columns.position),
                      siteOf(rows, columns));
    });
    if (staged)
      finishStaged(rows);
  }

  void finishStaged(const Span &rows) {
    b.barrier();
    auto finish = [&](const Span &lines, Expr row, int64_t width) {
      Share share{block, blockWidth() / width};
      kernel.forTiles(columnAxis, product.columns, width, share, [&](const Span &columns) {
        Site site = siteOf(lines, columns);
        Value sum = b.load(staged, (row - block) * blockWidth() + columns.position, {}, site.sizes);
        kernel.finish(sum, product.resultIndex(batch, lines.position, columns.position), site);
      });
    };
    // A long epilogue needs more independent vectors than a row of the tile may have.
    int64_t lanes = kernel.granule(columnAxis);
    if (kernel.elementwiseCost > maxUnrolledEpilogue && rows.size * lanes > s.columns)
      return finish(rows, Expr::lane(rowAxis, rows.size), std::gcd(lanes, s.columns));
    b.loop(rows.guards.empty() ? rows.size : min(end - rows.origin, rows.size),
           [&](Expr row) { finish({rowAxis, rows.origin + row, 1}, row, s.columns); });
  }

  /// Adds the products over the dimensions of the depth that `outer` has not fixed yet.
  Value multiply(const Span &rows, const Span &columns, Expr panel, const Index &outer, Value sum) {
    auto with = [&](Expr position) {
      Index longer = outer;
      longer.push_back(position);
      return longer;
    };
    if (outer.size() + 1 < depth.size())
      return b.loop(depth[outer.size()], sum, [&](Expr k, Value partial) {
        return multiply(rows, columns, panel, with(k), partial);
      });

    auto unflatten = [&](Expr k) {
      return depth.size() == product.depth.size() ? with(k) : delinearize(k, product.depth);
    };
    return kernel.forDepth(
        depth.back(), s.depth, sum, [&](const Span &across, const Span &down, Value partial) {
          if (across.size == s.depth || isLess(depth.back(), s.depth) == Answer::Yes)
            prefetch(rows, panel, with(across.origin), across.size);
          // A row past the end repeats the last one, which is cheaper than a mask on every step.
          Index left{batch, rows.guards.empty() ? rows.position : min(rows.position, end - 1)};
          llvm::append_range(left, unflatten(across.position));
          Index right{batch};
          llvm::append_range(right, unflatten(down.position));
          right.push_back(columns.position);
          Value x = operand(lhs, left, {{rows.size, across.size}, across.guards}, across);
          Value y = operand(rhs, right, siteOf(down, columns), down);
          if (!takesStored(across))
            return b.dot(x, y, partial);
          // Bytes stay bytes in memory, even beside a wider left side.
          if (work.lhs.isInteger(16))
            return b.dot(x, emitCast(b, y, work.rhs, work.lhs), partial, work.lhs, work.lhs);
          return b.dot(x, y, partial, work.lhs, work.rhs);
        });
  }

  bool takesStored(const Span &step) const {
    return s.multipliesStored && step.size % s.depthGroup == 0;
  }

  /// A tile of an operand, with zeros past the end of the depth.
  Value operand(Value tensor, IndexRef index, const Site &site, const Span &step) {
    Emitter emitter = kernel.emitter(/*mayReadStage=*/tensor == lhs);
    Value tile = takesStored(step) ? emitter.emitStored(tensor, index, site)
                                   : emitter.emit(tensor, index, site);
    if (!takesStored(step) && getElementTypeOrSelf(tile) != kernel.element)
      tile = emitCast(b, tile, graph::elementTypeOf(tensor), kernel.element);
    return step.guards.empty() ? tile : b.where(step.guards, tile, b.numberLike(0, tile));
  }

  /// Each item fetches its share of the next block, a little on every step.
  void prefetch(const Span &rows, Expr panel, IndexRef k, int64_t stepSize) {
    std::optional<Address> weights = kernel.emitter().addressOf(rhs);
    if (!kernel.style.hasCaches || !weights || isLessEqual(panels, s.blockColumns) != Answer::No ||
        (rows.size < minRowsToPrefetch && (rows.size < s.rows - 1 || bandTiles == 1)))
      return;

    auto offsetOfPanel = [&](Expr number) {
      Index corner(product.depth.size() + 2, 0);
      corner.front() = batch;
      corner.back() = number * s.columns;
      return weights->offset.at(corner);
    };
    Expr fullDepth = corbel::product(depth);
    if (offsetOfPanel(1) - offsetOfPanel(0) != fullDepth * s.columns)
      return; // Not packed.
    Expr stepsInRun = floorDiv(depth.back(), stepSize);
    Shape steps{bandTiles, s.blockColumns};
    Index step{tileInBand, panel};
    llvm::append_range(steps, depth);
    llvm::append_range(step, k);
    steps.back() = stepsInRun;
    step.back() = floorDiv(k.back(), stepSize);
    // Few rows make few tiles, mostly low ones, each of which must fetch several lines a step.
    int64_t stepElements = stepSize * s.columns;
    int64_t sharers = std::max<int64_t>(atOnes(bandTiles),
                                        bandTiles.isConstant() || !rows.guards.empty() ? 1 : 2);
    if (kernel.isStage())
      sharers = stepElements; // A chain's weights stay in the cache.
    int64_t count = divideUp(stepElements * bytesPerElement(getElementTypeOrSelf(weights->buffer)),
                             tile::cacheLine * sharers);
    Expr pace = ceilDiv(divideUp(stepElements, count), max(bandTiles, 1));
    for (int64_t line : llvm::seq(count))
      b.prefetch(weights->buffer, offsetOfPanel((block + 1) * s.blockColumns) +
                                      (linearize(step, steps) * count + line) * pace);
  }

  Kernel &kernel;
  tile::Builder &b;
  Product product;
  Workload work;
  Schedule s;
  Band own;
  Expr end, rowTiles, panels, bandTiles;
  Value lhs, rhs;
  /// The loops over the depth, outermost first.
  Shape depth;
  /// Holds the item's sums until the epilogue, if that is a stage of its own.
  Value staged;
  /// This work item.
  Expr batch, block, tileInBand;
};

} // namespace

void tileProduct(Kernel &kernel) {
  if (std::optional<Product> product = Product::match(kernel.anchor))
    ProductTiling(kernel, *product).run();
}

} // namespace corbel
