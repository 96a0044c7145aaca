// Tiles Winograd's transforms, one axis after the other:
//
//   for each block: for each cache line of channels:
//     for each column of the patch: scratch[:, column] = matrix × patch[:, column]
//     for each row of the block:    store(matrix × scratch[row, :])

#include "compiler/tiling/Kernel.h"

using namespace mlir;

namespace corbel {
namespace {

using tile::columnAxis;
using tile::Values;

/// A work item's source: a few microseconds of work.
constexpr int64_t itemElements = 8192;

class TransformTiling {
public:
  explicit TransformTiling(Kernel &kernel)
      : kernel(kernel), b(kernel.b), op(cast<graph::TransformOp>(kernel.anchor)),
        image(graph::shapeOf(op)), block(op.getBlockSize()), patch(op.getPatchSize()),
        // Neighbouring pixels often share a set of the cache, so a line is used up while it is
        // there.
        width(tile::cacheLine / bytesPerElement(kernel.element)),
        halfway(b.scratch(block * patch * width, kernel.element)) {}

  void run() {
    ShapeRef grid = graph::shapeOf(op.getSource()).take_front(3);
    Band band = kernel.rowsOf(product(grid));
    int64_t share = divideUp(itemElements, patch * patch * estimate(image[3]));
    kernel.schedule = {.columns = width, .blockRows = share};
    Expr first = kernel.grid(ceilDiv(band.count, share))[0] * share;
    b.loop(min(band.count - first, share), [&](Expr i) {
      Index place = delinearize(b.declare(b.index(band.first + first + i), product(grid)), grid);
      kernel.forTiles(columnAxis, image[3], width, {},
                      [&](const Span &channels) { emitBlock(place, channels); });
    });
  }

private:
  void emitBlock(IndexRef place, const Span &channels) {
    Site site{{1, channels.size}, channels.guards};
    auto slot = [&](Expr row, Expr column) {
      return (row * patch + column) * width + Expr::lane(columnAxis, channels.size);
    };
    b.loop(patch, [&](Expr column) {
      Values sums = multiply([&](int64_t row) {
        return kernel.emitter().emit(
            op.getSource(), {place[0], place[1], place[2], row, column, channels.position}, site);
      });
      for (auto [row, sum] : llvm::enumerate(sums))
        b.store(sum, halfway, slot(int64_t(row), column));
    });
    b.barrier();
    Expr top = place[1] * block, left = place[2] * block;
    b.loop(min(image[1] - top, block), [&](Expr row) {
      Values sums = multiply(
          [&](int64_t column) { return b.load(halfway, slot(row, column), {}, site.sizes); });
      for (auto [column, sum] : llvm::enumerate(sums)) {
        Expr x = left + int64_t(column);
        kernel.finish(sum, {place[0], top + row, x, channels.position},
                      site.guardedBy(image[2] - 1 - x));
      }
    });
    b.barrier();
  }

  /// The matrix times a vector of tiles.
  Values multiply(function_ref<Value(int64_t)> element) {
    Values vector = llvm::map_to_vector<4>(llvm::seq(patch), element), sums;
    for (int64_t row : llvm::seq(block)) {
      // Starting from a coefficient of 1 saves a multiplication.
      auto order = llvm::to_vector(llvm::seq(patch));
      auto *one = llvm::find_if(order, [&](int64_t k) { return op.getCoefficient(row, k) == 1; });
      if (one != order.end())
        std::swap(order.front(), *one);
      Value sum;
      for (int64_t k : order)
        sum = addMultiple(sum, op.getCoefficient(row, k), vector[k]);
      sums.push_back(sum ? sum : b.numberLike(0, vector[0]));
    }
    return sums;
  }

  /// `sum`, which may be null, plus `factor` × `x`.
  Value addMultiple(Value sum, double factor, Value x) {
    if (factor == 0)
      return sum;
    if (!sum)
      return b.createOrFold<arith::MulFOp>(x, b.numberLike(factor, x));
    if (factor == 1)
      return arith::AddFOp::create(b, sum, x);
    if (factor == -1)
      return arith::SubFOp::create(b, sum, x);
    return b.multiplyAdd(b.numberLike(factor, x), x, sum);
  }

  Kernel &kernel;
  tile::Builder &b;
  graph::TransformOp op;
  ShapeRef image;
  int64_t block, patch, width;
  Value halfway;
};

} // namespace

void tileTransform(Kernel &kernel) { TransformTiling(kernel).run(); }

} // namespace corbel
