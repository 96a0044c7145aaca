// Spreads a model over devices: decides where parts are asked for, and joins them again.

#include "compiler/Passes.h"
#include "compiler/Schedule.h"
#include "compiler/fusion/Calls.h"
#include "compiler/parallel/Shards.h"
#include "dialects/graph/Maps.h"
#include "dialects/graph/Views.h"

#include "llvm/ADT/StringExtras.h"

#include <set>

using namespace mlir;

namespace corbel {

#define GEN_PASS_DEF_SHARDTENSORS
#include "compiler/Passes.h.inc"

namespace {

using namespace graph;

/// Reading fewer weights than this takes about as long as gathering a product's columns does.
constexpr int64_t minGatheredWeights = 1 << 20;

/// How many of the `heads` of attention have keys of their own.
int64_t keyHeadsOf(AttentionOp op, ShapeRef heads) {
  int64_t count = product(heads).divisor();
  auto repeated = op.getKey().getDefiningOp<ViewOp>();
  if (!repeated || !product(heads).isConstant())
    return count;
  std::set<std::string> distinct;
  for (int64_t head = 0; head < count; ++head) {
    Index index(rankOf(repeated) - 2 - heads.size(), 0);
    llvm::append_range(index, delinearize(head, heads));
    index.append(2, 0);
    distinct.insert(
        linearize(applyMap(repeated.getMap(), index), shapeOf(repeated.getSource())).str());
  }
  return int64_t(distinct.size());
}

LogicalResult checkHeads(Operation *op, int64_t heads, int64_t keyHeads, int64_t devices) {
  auto refuse = [&](int64_t count, StringRef what) {
    return emitError(op->getLoc())
           << nodeLabel(op->getLoc()) << ": attention has " << count << what << ", which "
           << devices << " devices cannot share; give --tensor-parallel a divisor of " << count;
  };
  // A single head is no more than a pair of products, and every device computes it.
  if (heads > 1 && heads % devices != 0)
    return refuse(heads, " heads");
  // Several devices may compute the same keys.
  if (keyHeads % devices != 0 && devices % keyHeads != 0)
    return refuse(keyHeads, " key/value heads");
  return success();
}

/// Repeats heads of keys and values until each device has one.
void repeatKeyHeads(CachedAttentionOp op, int64_t devices) {
  ShapeRef before = shapeOf(op);
  int64_t repeats = devices / before[1].offset();
  if (repeats <= 1 || mod(before[2], repeats) != 0)
    return;
  OpBuilder b(op);
  auto regroup = [&](Value x) {
    return Shape{before[0], devices, floorDiv(before[2], repeats), shapeOf(x)[3]};
  };
  auto repeat = [&](Value x) {
    Shape shape{before[0], devices, shapeOf(x)[2]};
    Index index = identityMap(shape);
    return view(b, op.getLoc(), x, shape, {index[0], floorDiv(index[1], repeats), index[2]});
  };
  op->setOperands({reshape(b, op.getLoc(), op.getQuery(), regroup(op.getQuery())),
                   repeat(op.getKey()), repeat(op.getValue())});
  op.getResult().setType(op.getType().with(regroup(op)));
  b.setInsertionPointAfter(op);
  Value restored = reshape(b, op.getLoc(), op, before);
  op.getResult().replaceAllUsesExcept(restored, restored.getDefiningOp());
}

LogicalResult prepareHeads(Operation *op, int64_t devices) {
  if (auto attention = dyn_cast<AttentionOp>(op)) {
    ShapeRef batch = shapeOf(attention).drop_back(2), heads = batch.drop_front(batch.size() > 1);
    return checkHeads(op, product(heads).divisor(), keyHeadsOf(attention, heads), devices);
  }
  auto cached = dyn_cast<CachedAttentionOp>(op);
  if (!cached)
    return success();
  ShapeRef heads = shapeOf(cached).slice(1, 2);
  if (failed(checkHeads(op, product(heads).offset(), heads[0].offset(), devices)))
    return failure();
  repeatKeyHeads(cached, devices);
  return success();
}

class Sharding {
public:
  Sharding(Block &block, int64_t devices)
      : block(block), devices(devices), shards(block, devices) {}

  void run() {
    for (auto matmul : llvm::to_vector(block.getOps<MatMulOp>()))
      if (shards.multipliesWeights(matmul))
        splitRows(matmul);

    shards.splitsProducts = false;
    // From the end, so that a chain that is still wanted whole is gathered once.
    DenseSet<Operation *> live;
    auto isLive = [&](Operation *user) {
      return live.contains(block.findAncestorOpInBlock(*user));
    };
    for (Operation *op = &block.back(); op; op = op->getPrevNode()) {
      bool isWanted = op->hasTrait<OpTrait::IsTerminator>() || isStep(op) ||
                      llvm::any_of(op->getUsers(), isLive);
      if (isWanted && !(originals.contains(op) && gather(op)))
        live.insert(op);
    }
    eraseUnused(block);
  }

private:
  /// If the left side can be computed in parts, each device multiplies its own by its own rows of
  /// the weights.
  void splitRows(MatMulOp op) {
    std::optional<Window> depth = shards.across(op.getLhs(), rankOf(op.getLhs()) - 1);
    Type element = elementTypeOf(op);
    Type summed = isa<FloatType>(element) ? computedType(element) : element;
    if (!depth || !(isa<FloatType>(summed) || summed.isSignlessInteger(32)))
      return;
    Shard lhs = shards.of(op.getLhs(), *depth);
    if (!lhs.isSplit)
      return;
    Value rhs = shards.of(op.getRhs(), {0, 0, depth->length}).tensor;
    OpBuilder b(op);
    auto part = cast<MatMulOp>(b.clone(*op));
    part->setOperands({lhs.tensor, rhs});
    // The parts of a narrow float must not be rounded before they are summed.
    part.getResult().setType(op.getType().with(summed));
    Value sum = AllReduceOp::create(b, op.getLoc(), part.getType(), part);
    op.replaceAllUsesWith(castTo(b, op.getLoc(), sum, element));
  }

  /// Replaces `op` by its parts, gathered, if they are at hand or well worth making.
  bool gather(Operation *op) {
    if (op->getNumResults() != 1 || isStep(op) || isPacked(elementTypeOf(op->getResult(0))))
      return false;
    Value whole = op->getResult(0);
    bool isLarge = shards.multipliesWeights(op) &&
                   typeOf(op->getOperand(1)).getNumElements().offset() >= minGatheredWeights;
    for (int64_t axis : llvm::reverse(llvm::seq(rankOf(whole)))) {
      std::optional<Window> window = shards.across(whole, axis);
      Shard shard = window ? shards.of(whole, *window) : Shard();
      if (window && !shard.isSplit && isLarge && axis + 1 == rankOf(whole))
        shard = shards.splitColumns(op, *window);
      if (!shard.isSplit)
        continue;
      OpBuilder b(op);
      Shape stacked{devices};
      llvm::append_range(stacked, shapeOf(shard.tensor));
      Value parts = AllGatherOp::create(b, op->getLoc(), typeOf(whole).with(stacked), shard.tensor);
      Index map = identityMap(shapeOf(whole));
      Expr position = std::exchange(map[axis], mod(map[axis], window->length));
      map.insert(map.begin(), floorDiv(position, window->length));
      whole.replaceAllUsesWith(view(b, op->getLoc(), parts, shapeOf(whole), map));
      return true;
    }
    return false;
  }

  Block &block;
  int64_t devices;
  Shards shards;
  DenseSet<Operation *> originals{llvm::from_range, llvm::make_pointer_range(block)};
};

struct ShardTensors : impl::ShardTensorsBase<ShardTensors> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto check = [&](Operation *op) { return WalkResult(prepareHeads(op, devices)); };
    if (module.walk(check).wasInterrupted())
      return signalPassFailure();
    for (auto function : module.getOps<func::FuncOp>())
      Sharding(function.front(), devices).run();
    if (!module.walk([](PartOp) { return WalkResult::interrupt(); }).wasInterrupted()) {
      emitError(module.getLoc())
          << "no matrix product has weights that " << int64_t(devices)
          << " devices can share: that takes a 2-D right side whose columns divide among them, and "
             "either a second product after it or "
          << minGatheredWeights << " weights; leave out --tensor-parallel";
      return signalPassFailure();
    }
    module->setAttr(devicesAttribute, Builder(module).getI64IntegerAttr(devices));
  }
};

} // namespace
} // namespace corbel
