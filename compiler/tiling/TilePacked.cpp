// Tiles a kernel whose result has fewer than 8 bits an element. Neighbours share a byte, so one
// lane computes a whole group: the fewest elements that fill their bytes.

#include "compiler/tiling/Elementwise.h"
#include "compiler/tiling/Kernel.h"

using namespace mlir;

namespace corbel {

void tilePacked(Kernel &kernel) {
  tile::Builder &b = kernel.b;
  graph::TensorType type = graph::typeOf(kernel.core);
  Type element = type.getElementType(), byte = b.getI8Type(), word = b.getI32Type();
  int64_t bits = storedBits(element), count = elementsPerGroup(element), bytes = count * bits / 8;
  Expr groups = ceilDiv(type.getNumElements(), count);
  Schedule s = kernel.choose({.kind = Workload::Kind::Plain, .element = word, .columns = groups});
  Share share{b.grid(ceilDiv(groups, s.columns * s.blockColumns))[0], s.blockColumns};

  kernel.forTiles(tile::columnAxis, groups, s.columns, share, [&](const Span &group) {
    Site site{{1, group.size}, group.guards};
    Value zero = b.number(0, word, site.sizes), all = zero;
    for (int64_t i : llvm::seq(count)) {
      Expr position = group.position * count + i, inside = type.getNumElements() - 1 - position;
      Value value = kernel.emitter().emit(kernel.core, delinearize(position, type.getShape()),
                                          site.guardedBy(inside));
      Value code = arith::ExtUIOp::create(b, zero.getType(), toStored(b, value, element));
      code = arith::ShLIOp::create(b, code, b.numberLike(double(i * bits), code));
      all = arith::OrIOp::create(b, all, b.where(inside, code, zero));
    }
    for (int64_t i : llvm::seq(bytes)) {
      Expr offset = group.position * bytes + i;
      Value part = arith::ShRUIOp::create(b, all, b.numberLike(double(8 * i), all));
      b.store(arith::TruncIOp::create(b, tile::typeOf(site.sizes, byte), part), kernel.output,
              offset, site.guardedBy(type.getNumBytes() - 1 - offset).guards);
    }
  });
}

} // namespace corbel
