// Cuts scans whose lines are too few and too long to fill the device.

#include "compiler/Passes.h"
#include "compiler/TargetPass.h"
#include "compiler/constants/Weights.h"
#include "dialects/graph/Views.h"

using namespace mlir;

namespace corbel {

#define GEN_PASS_DEF_SPLITSCANS
#include "compiler/Passes.h.inc"

namespace {

using namespace graph;

/// The scan of the totals is cut in turn, but a size that is not known would never get short.
constexpr int maxLevels = 2;

Workload workloadOf(ScanOp op) {
  ShapeRef shape = shapeOf(op);
  return {.kind = Workload::Kind::Lines,
          .element = computedType(elementTypeOf(op)),
          .rows = product(shape.take_front(op.getAxis())),
          .columns = product(shape.drop_front(op.getAxis() + 1)),
          .depth = shape[op.getAxis()]};
}

/// Makes `op` start afresh every `period` elements, and adds what came before. Returns the scan
/// that finds that.
ScanOp split(ScanOp op, int64_t period) {
  OpBuilder b(op);
  Location location = op.getLoc();
  auto axis = int64_t(op.getAxis());
  graph::TensorType type = op.getType();
  Shape padded(type.getShape()), segmented = padded;
  segmented[axis] = ceilDiv(padded[axis], period);
  padded[axis] = segmented[axis] * period;
  segmented.insert(segmented.begin() + axis + 1, period);

  Value whole =
      b.createOrFold<PadOp>(location, type.with(padded), op.getSource(), Index(padded.size(), 0),
                            identityOf(op.getCombiner(), type.getElementType()));
  Index from = identityMap(segmented);
  from[axis] = from[axis] * period + from[axis + 1];
  from.erase(from.begin() + axis + 1);
  Value totals = ReduceOp::create(b, location, op.getCombiner(),
                                  view(b, location, whole, segmented, from), {axis + 1});
  auto before = ScanOp::create(b, location, totals.getType(), op.getCombiner(), totals, Value(),
                               axis, true, op.getReverse(), IntegerAttr());

  op->moveAfter(before);
  op.setPeriod(period);
  b.setInsertionPointAfter(op);
  Index segment = identityMap(type.getShape());
  segment[axis] = floorDiv(segment[axis], period);
  Value start = view(b, location, before, type.getShape(), segment);
  auto result = MapOp::create(b, location, mapKindOf(op.getCombiner()), {start, op});
  op.getResult().replaceAllUsesExcept(result, result);
  return before;
}

struct SplitScans : TargetPass<impl::SplitScansBase<SplitScans>> {
  using TargetPass::TargetPass;

  void runFor(const Target &target) override {
    Block &body = getOperation().front();
    Weights weights(body);
    for (ScanOp op : llvm::to_vector(body.getOps<ScanOp>())) {
      // The totals of a narrow float would be rounded.
      if (weights.contains(op) || op.getDecay() || op.getPeriod() ||
          (isa<FloatType>(elementTypeOf(op)) && bytesPerElement(elementTypeOf(op)) < 4))
        continue;
      for (int level = 0; level < maxLevels; ++level)
        if (std::optional<int64_t> segment = target.schedule(workloadOf(op)).segment)
          op = split(op, *segment);
    }
  }
};

} // namespace
} // namespace corbel
