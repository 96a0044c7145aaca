// Tiles a chain of kernels. Each stage has its usual tiling, whose grid becomes loops:
//
//   for each band:
//     keep the lines that the stencil read last and will read again     (if there is a stencil)
//     for each stage: compute its rows of the band, into scratch or the result

#include "compiler/fusion/Chain.h"
#include "compiler/tiling/Elementwise.h"
#include "compiler/tiling/Kernel.h"

using namespace mlir;

namespace corbel {
namespace {

/// Lines of a stage. Its scratch starts at line `top`, which may lie before the image.
struct Lines {
  Expr top, first, count;
};

class ChainTiling {
public:
  ChainTiling(func::FuncOp function, tile::Builder &b, const Target &target)
      : b(b), target(target), band(function->getAttrOfType<IntegerAttr>(bandAttribute).getInt()),
        output(b.getBlock()->getArguments().back()) {
    buffers.map(function.getArguments(), b.getBlock()->getArguments());
    for (auto call : function.front().getOps<func::CallOp>())
      chain.append(call,
                   SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(call, call.getCalleeAttr()));
  }

  void run() {
    size_t last = chain.stages.size() - 1, pivot = chain.pivot();
    for (auto [k, stage] : llvm::enumerate(chain.stages)) {
      Value result = stage.call.getResult(0);
      buffers.map(result, k == last ? output
                                    : b.scratch(chain.reach(k, band) * lineElements(k),
                                                storedType(graph::elementTypeOf(result))));
    }
    const std::optional<Slide> &slide = chain.stages[pivot].slide;
    Expr height = slide ? slide->lines : chain.lines(last);
    Index item = b.grid({slide ? floorDiv(chain.lines(last), height) : 1, ceilDiv(height, band)});
    Expr first = item[0] * height + item[1] * band;
    Lines after{first, first, mod(height, band) == 0 ? band : min(height - item[1] * band, band)};
    Lines before = slide ? advance(*slide, item[0], item[1]) : after;
    for (size_t k = 0; k <= last; ++k)
      emitStage(k, k < pivot ? before : after);
  }

private:
  int64_t lineElements(size_t stage) const {
    return chain.rowsInLine(stage) * chain.stages[stage].rowElements.value_or(0);
  }

  /// Moves the stencil's window to this band, and returns the lines that it lacks.
  Lines advance(const Slide &slide, Expr image, Expr number) {
    size_t producer = chain.pivot() - 1;
    int64_t step = band * slide.stride, shared = std::max<int64_t>(slide.span - slide.stride, 0);
    Expr keeps =
        shared == 0 ? 0 : min(b.declare(tile::FollowsOp::create(b, b.getIndexType()), 2), number);
    b.when(keeps - 1, [&] {
      copyToFront(buffers.lookup(chain.stages[producer].call.getResult(0)),
                  step * lineElements(producer), shared * lineElements(producer));
    });
    Expr top = number * step - slide.low, first = max(top + keeps * shared, 0);
    Expr count = max(min(top + slide.reach(band), slide.inputLines) - first, 0);
    Expr start = image * slide.inputLines;
    return {start + top, b.declare(b.index(start + first)),
            b.declare(b.index(count), slide.reach(band) + 1)};
  }

  void copyToFront(Value buffer, int64_t from, int64_t count) {
    int64_t width =
        std::gcd(count, tile::cacheLine / bytesPerElement(getElementTypeOrSelf(buffer)));
    b.loop(count / width, [&](Expr i) {
      Expr offset = i * width + Expr::lane(tile::columnAxis, width);
      b.store(b.load(buffer, from + offset, {}, {1, width}), buffer, offset);
    });
    b.barrier();
  }

  void emitStage(size_t k, const Lines &lines) {
    func::CallOp call = chain.stages[k].call;
    SmallVector<Value> own;
    for (Value tensor : llvm::concat<Value>(call.getOperands(), call.getResults()))
      own.push_back(buffers.lookup(tensor));
    if (own.back() != output)
      b.window(own.back(), lines.top * lineElements(k));
    // Tiling adds views to its source, which may also be a kernel of its own.
    func::FuncOp original = chain.stages[k].kernel;
    OwningOpRef<func::FuncOp> source = cast<func::FuncOp>(OpBuilder(original).clone(*original));
    int64_t rows = chain.rowsInLine(k);
    Kernel kernel(*source, b, own, target, Band{lines.first * rows, lines.count * rows, rows});
    tileByAnchor(kernel, false);
    b.barrier();
  }

  tile::Builder &b;
  const Target &target;
  int64_t band;
  Value output;
  Chain chain;
  IRMapping buffers;
};

} // namespace

void tileChain(func::FuncOp function, tile::Builder &builder, const Target &target) {
  ChainTiling(function, builder, target).run();
}

} // namespace corbel
