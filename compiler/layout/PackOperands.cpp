// Lays out the operands of anchors in the order in which their kernels read them.

#include "compiler/Passes.h"
#include "compiler/TargetPass.h"
#include "compiler/constants/Weights.h"

#include "compiler/layout/Panels.h"
#include "compiler/simplify/Access.h"
#include "compiler/tiling/BlockProduct.h"
#include "dialects/graph/Recurrence.h"
#include "dialects/graph/Views.h"

using namespace mlir;

namespace corbel {

#define GEN_PASS_DEF_PACKOPERANDS
#include "compiler/Passes.h.inc"

namespace {

using namespace graph;

Value pack(OpBuilder &b, Value tensor) {
  return PackOp::create(b, tensor.getLoc(), tensor.getType(), tensor);
}

int64_t panelWidth(const Target &target, const Product &product) {
  Schedule schedule = target.schedule(product.workload());
  return schedule.panelColumns.value_or(schedule.columns);
}

PanelShape panelOfCodes(const Target &target, const Product &product) {
  std::optional<BlockProduct> blocks = BlockProduct::match(product.op, target);
  if (!blocks)
    return {panelWidth(target, product)};
  Schedule schedule = target.schedule(blocks->work);
  return {schedule.columns, schedule.depthGroup};
}

/// Packs every matrix that a product may choose.
void packTable(GatherOp chosen, PanelShape panel) {
  OpBuilder b(chosen);
  Value table = chosen.getSource();
  chosen.getSourceMutable().set(
      viewPanels(b, chosen.getLoc(), table, panel, shapeOf(table), identityMap(shapeOf(table))));
}

/// Packs the matrices by which every step multiplies, outside the recurrence.
void packRecurrence(RecurOp op, int64_t width) {
  Block &body = op.getBody().front();
  for (auto matmul : body.getOps<MatMulOp>()) {
    Value rhs = matmul.getRhs();
    Index at = identityMap(shapeOf(rhs));
    auto through = rhs.getDefiningOp<ViewOp>();
    Index map = through ? Index(through.getMap()) : at;
    auto source = dyn_cast<BlockArgument>(through ? through.getSource() : rhs);
    // One matrix for all steps and groups has neither axis.
    bool isShared = rankOf(rhs) == 2;
    if (!source || source.getArgNumber() < op.getCarried().size() ||
        (!isShared && dependsOn(map, at[0])))
      continue;
    Shape shape{isShared ? 1 : shapeOf(rhs)[1], typeOf(rhs).getSize(-2), typeOf(rhs).getSize(-1)};
    Index index = identityMap(shape), firstStep{0, index[0], index[1], index[2]};

    OpBuilder outside(op), inside(matmul);
    Value matrices = view(outside, op.getLoc(), op.getOperand(source.getArgNumber()), shape,
                          applyMap(map, IndexRef(firstStep).take_back(at.size())));
    op.getInputsMutable().append(viewPanels(outside, op.getLoc(), matrices, {width}, shape, index));
    Value packed = body.addArgument(matrices.getType(), op.getLoc());
    matmul.getRhsMutable().set(view(inside, op.getLoc(), packed, shapeOf(rhs),
                                    {isShared ? 0 : at[1], at[at.size() - 2], at.back()}));
  }
  eraseUnusedInputs(op);
}

/// `x` with zeros after each of `runs` runs along `axis`, up to a multiple of `group`.
Value padRuns(OpBuilder &b, Value x, int64_t axis, int64_t runs, int64_t group) {
  Shape shape(shapeOf(x)), split(shape);
  split[axis] = floorDiv(shape[axis], runs);
  split.insert(split.begin() + axis, runs);
  x = reshape(b, x.getLoc(), x, split);
  split[axis + 1] = ceilDiv(split[axis + 1], group) * group;
  shape[axis] = runs * split[axis + 1];
  x = PadOp::create(b, x.getLoc(), typeOf(x).with(split), x, Index(split.size(), 0),
                    numberOf(elementTypeOf(x), 0));
  return reshape(b, x.getLoc(), x, shape);
}

/// Lengthens the innermost depth to whole groups, which an instruction multiplies at once.
void padDepth(OpBuilder &b, Product &product, int64_t group) {
  if (mod(product.depth.back(), group) == 0)
    return;
  Value lhs = product.op->getOperand(0), rhs = product.op->getOperand(1);
  auto conv = dyn_cast<ConvOp>(product.op);
  lhs = pack(b, padRuns(b, lhs, rankOf(lhs) - 1, conv ? int64_t(conv.getGroups()) : 1, group));
  product.op->setOperands({lhs, padRuns(b, rhs, rankOf(rhs) - 2, 1, group)});
  product = *Product::match(product.op);
}

/// Whether to copy a right side that is known only at run time into panels. Read in place, a
/// panel's rows lie far apart, and often in the same few sets of the cache.
bool repaysPacking(const Product &product) {
  constexpr int64_t manyRows = 24, firstCacheElements = 8192;
  int64_t elements = estimate(corbel::product(product.depth)) * estimate(product.columns);
  return innerStride(product.op->getOperand(1)) != 1 ||
         (estimate(product.rows) >= manyRows && elements > firstCacheElements);
}

/// As the patches of an image do, whose copy would be many times its size.
bool repeatsSource(Value tensor) {
  auto view = tensor.getDefiningOp<ViewOp>();
  return view && estimate(view.getType().getNumElements()) >
                     2 * estimate(view.getSource().getType().getNumElements());
}

/// An earlier gather from the transpose of the product's weights, as a tied embedding is.
GatherOp findTiedTable(const Product &product, ArrayRef<GatherOp> gathers) {
  Value rhs = product.op->getOperand(1);
  Index index = identityMap(shapeOf(rhs));
  for (GatherOp gather : gathers)
    if (rankOf(rhs) == 2 && gather->isBeforeInBlock(product.op) &&
        shapeOf(gather.getSource()) == ShapeRef({shapeOf(rhs)[1], shapeOf(rhs)[0]}) &&
        simplify::Access(rhs) == simplify::Access(gather.getSource(), {index[1], index[0]}))
      return gather;
  return {};
}

struct PackOperands : TargetPass<impl::PackOperandsBase<PackOperands>> {
  using TargetPass::TargetPass;

  void runFor(const Target &target) override {
    Block &body = getOperation().front();
    Weights weights(body);
    auto gathers = llvm::to_vector(body.getOps<GatherOp>());
    for (Operation &op : body) {
      if (!isAnchor(&op) || weights.contains(op.getResult(0)))
        continue;
      if (auto recur = dyn_cast<RecurOp>(op)) {
        packRecurrence(recur, target.schedule(workloadOf(recur)).columns);
        continue;
      }
      OpBuilder b(&op);
      std::optional<Product> product = Product::match(&op);
      if (!product) {
        Value source = op.getOperand(0);
        if (!isa<ReduceOp, ScanOp, ScatterOp, SortOp, AttentionOp>(op) &&
            !weights.contains(source) && innerStride(source) != 1)
          op.setOperand(0, pack(b, source));
        continue;
      }
      int64_t group = target.schedule(product->workload()).depthGroup;
      if (GatherOp chosen = product->chosenMatrices()) {
        if (weights.contains(chosen.getSource()))
          packTable(chosen, {panelWidth(target, *product), group});
        continue;
      }
      padDepth(b, *product, group);
      int64_t width = panelWidth(target, *product);
      Value lhs = op.getOperand(0), rhs = op.getOperand(1);
      bool needsRuns = group > 1 || (target.style().hasDMA && isa<ConvOp>(op));
      if (!weights.contains(lhs) &&
          (needsRuns ? innerStride(lhs) != 1
                     : !innerStride(lhs) && (target.style().hasDMA || !repeatsSource(lhs))))
        op.setOperand(0, pack(b, lhs));
      bool isDecoded = weights.isDecoded(simplify::Access(rhs).tensor);
      if (!isDecoded && !weights.contains(rhs)) {
        if (group > 1 || (target.style().hasCaches && repaysPacking(*product)))
          op.setOperand(1, packPanels(b, *product, rhs, {width, group}));
        continue;
      }

      // A table reads the panels, and needs no copy of its own.
      GatherOp table = findTiedTable(*product, gathers);
      if (table) {
        b.setInsertionPoint(table);
        op.setOperand(1, rhs = simplify::transposeMatrices(b, op.getLoc(), table.getSource()));
      }
      Value panels = isDecoded ? packDecodedPanels(b, *product, panelOfCodes(target, *product))
                               : packPanels(b, *product, rhs, {width, group});
      op.setOperand(1, panels);
      if (table)
        table.getSourceMutable().set(simplify::transposeMatrices(b, op.getLoc(), panels));
    }
  }
};

} // namespace
} // namespace corbel
