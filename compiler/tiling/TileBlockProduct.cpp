// Tiles a product of floats by weights that are quantised in blocks, as sums of integers. A work
// item is a band of rows against one panel:
//
//   unless the worker has just done so: round each block of the band's rows to bytes, in scratch
//   for each tile of rows: for each block:
//     sum += (dot(bytes, codes) × the bytes' scale - the block's total × zero point) × scale
//
// A row's arithmetic is the same in a tile of any height.

#include "compiler/tiling/BlockProduct.h"
#include "compiler/tiling/Elementwise.h"
#include "compiler/tiling/Kernel.h"
#include "dialects/graph/Precision.h"

using namespace mlir;

namespace corbel {
namespace {

using graph::blockSize;
using graph::MapKind;
using tile::columnAxis;
using tile::rowAxis;

constexpr double largestByte = 127;
/// The hardware's prefetcher stops at each page's end, and starts again too slowly.
constexpr int64_t prefetchBytes = 2048;

class BlockProductTiling : BlockProduct {
public:
  BlockProductTiling(Kernel &kernel, const BlockProduct &matched)
      : BlockProduct(matched), kernel(kernel), b(kernel.b), f32(b.getF32Type()),
        s(kernel.choose(work)), depth(product.depth.back().offset()), blocks(depth / blockSize),
        bandRows(s.blockRows * s.rows),
        item(b.grid({ceilDiv(product.rows, bandRows), ceilDiv(product.columns, s.columns)})),
        firstRow(item[0] * bandRows), height(min(product.rows - firstRow, bandRows)),
        columns(columnAxis, item[1] * s.columns, s.columns, product.columns),
        bytes(b.scratch(bandRows * depth, work.lhs)), terms(b.scratch(bandRows * blocks * 2, f32)),
        sums(b.scratch(s.rows * s.columns, f32)) {
    OpBuilder graph = kernel.graphBuilder();
    lhs = product.lhs(graph);
    if (mod(product.columns, s.columns) == 0)
      columns.guards.clear();
  }

  void run() {
    Expr follows = b.declare(tile::FollowsOp::create(b, b.getIndexType()), 2);
    b.when(-min(follows, item[1]), [&] {
      b.loop(height, [&](Expr row) { b.loop(blocks, [&](Expr block) { round(row, block); }); });
    });
    b.barrier();
    // What whole tiles leave is taken by its binary digits.
    b.loop(floorDiv(height, s.rows),
           [&](Expr tile) { multiply({rowAxis, tile * s.rows, s.rows}); });
    Expr rest = mod(height, s.rows);
    for (auto rows = int64_t(llvm::bit_floor(uint64_t(s.rows - 1))); rows > 0; rows /= 2)
      b.when(mod(rest, 2 * rows) - rows,
             [&] { multiply({rowAxis, height - mod(rest, 2 * rows), rows}); });
  }

private:
  enum Term : uint8_t { ScaleTerm, TotalTerm };
  Expr offsetOf(Term term, Expr row, Expr block) const { return (row * blocks + block) * 2 + term; }

  Value apply(MapKind kind, Value x, Value y) {
    return emitMap(b, kind, f32, {x, b.broadcast(y, tile::sizesOf(x))});
  }
  Value times(Value x, double factor) { return apply(MapKind::Mul, x, b.numberLike(factor, x)); }

  /// Flipping the top bit makes a byte's code signed, and 128 less.
  bool flipsCodes() const { return work.rhs.isSignlessInteger(8); }

  void round(Expr row, Expr block) {
    Span across(columnAxis, block * blockSize, blockSize);
    Value x =
        kernel.emitter().emit(lhs, {0, firstRow + row, across.position}, {{1, blockSize}, {}});
    Value largest =
        b.reduce(arith::AtomicRMWKind::maxu,
                 arith::BitcastOp::create(b, tile::typeOf({1, blockSize}, b.getI32Type()),
                                          emitMap(b, MapKind::Abs, f32, x)),
                 columnAxis);
    // The bits of magnitudes are in order, with NaN last. The floor keeps the inverse finite.
    largest = arith::MaxUIOp::create(b, largest, b.numberLike(1 << 27, largest));
    largest = arith::BitcastOp::create(b, tile::typeOf({1, 1}, f32), largest);
    Value inverse = apply(MapKind::Div, b.numberLike(largestByte, largest), largest);
    Value rounded = emitMap(b, MapKind::Round, f32, apply(MapKind::Mul, x, inverse));
    Value words = arith::FPToSIOp::create(b, tile::typeOf({1, blockSize}, b.getI32Type()), rounded);
    b.store(emitCast(b, words, b.getI32Type(), work.lhs), bytes, row * depth + across.position);

    Value scale = times(largest, 1 / largestByte);
    Value total =
        apply(MapKind::Mul, b.reduce(arith::AtomicRMWKind::addf, rounded, columnAxis), scale);
    std::optional<double> zero = weights.constantZero();
    b.store(scale, terms, offsetOf(ScaleTerm, row, block));
    b.store(times(total, zero ? 128 * flipsCodes() - *zero : -1), terms,
            offsetOf(TotalTerm, row, block));
  }

  void multiply(const Span &rows) {
    tile::Sizes sizes{rows.size, s.columns};
    Value sum = b.loop(blocks, b.number(0, f32, sizes), [&](Expr block, Value partial) {
      Span across(columnAxis, block * blockSize, blockSize),
          down(rowAxis, block * blockSize, blockSize);
      prefetch(down.origin);
      Value x = b.load(bytes, rows.position * depth + across.position, {}, {rows.size, blockSize});
      Value dot = b.dot(x, codes(down), b.number(0, work.element, sizes), work.lhs, work.rhs);

      auto term = [&](Term which) {
        return b.load(terms, offsetOf(which, rows.position, block), {}, sizes);
      };
      Index at{down.origin, columns.position};
      Site site{sizes, columns.guards};
      Value offset = term(TotalTerm);
      if (!weights.constantZero()) {
        Value zero = weights.zero(b, kernel.emitter(), at, site);
        offset = apply(MapKind::Mul, offset,
                       apply(MapKind::Sub, zero, b.numberLike(128 * flipsCodes(), zero)));
      }
      Value centered = b.multiplyAdd(emitCast(b, dot, work.element, f32), term(ScaleTerm), offset);
      return b.multiplyAdd(centered, weights.scale(kernel.emitter(), at, site), partial);
    });

    Expr inRow = Expr::lane(columnAxis, s.columns);
    b.store(sum, sums, Expr::lane(rowAxis, rows.size) * s.columns + inRow);
    b.barrier();
    b.loop(rows.size, [&](Expr row) {
      kernel.finish(b.load(sums, row * s.columns + inRow, {}, {1, s.columns}),
                    product.resultIndex(0, firstRow + rows.origin + row, columns.position),
                    {{1, s.columns}, columns.guards});
    });
    b.barrier();
  }

  Value codes(const Span &down) {
    Value tile = weights.codes(b, kernel.emitter(), {down.position, columns.position},
                               siteOf(down, columns));
    if (flipsCodes())
      return arith::XOrIOp::create(b, tile, b.numberLike(-128, tile));
    return work.rhs.isInteger(16) ? emitCast(b, tile, b.getIntegerType(8, false), work.rhs) : tile;
  }

  void prefetch(Expr k) {
    auto [buffer, first] = weights.byteOf(kernel.emitter(), {k, columns.origin});
    int64_t blockBytes = blockSize * s.columns * storedBits(weights.codeType()) / 8;
    for (int64_t line = 0; line < blockBytes; line += tile::cacheLine)
      b.prefetch(buffer, first + prefetchBytes + line);
  }

  Kernel &kernel;
  tile::Builder &b;
  Type f32;
  Schedule s;
  int64_t depth, blocks, bandRows;
  /// This work item's band and panel, and the rows and columns that those stand for.
  Index item;
  Expr firstRow, height;
  Span columns;
  /// In scratch: the band as bytes, two terms for each of its blocks, and a tile of results.
  Value bytes, terms, sums;
  Value lhs;
};

} // namespace

void tileBlockProduct(Kernel &kernel, const BlockProduct &product) {
  BlockProductTiling(kernel, product).run();
}

} // namespace corbel
