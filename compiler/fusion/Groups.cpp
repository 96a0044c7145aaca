// Groups grow from their roots towards the inputs. An operation joins its readers' group if they
// all want it at the same index and do not want any element twice: then fusing saves a store and a
// load, and repeats no work. Anything else is stored, as the root of a new group.

#include "compiler/fusion/Groups.h"

#include "compiler/layout/Product.h"
#include "dialects/graph/Precision.h"

using namespace mlir;

namespace corbel {
namespace {

using namespace graph;

/// Bounds a kernel's compile time, and the depth to which tiling recurses.
constexpr size_t maxGroupSize = 96;
/// OpenCL promises only 1,024 bytes of arguments. A buffer takes 16, and this leaves some for
/// sizes.
constexpr int64_t maxGroupInputs = 48;
/// A fused concat evaluates all of its inputs for every element.
constexpr size_t maxFusedConcatInputs = 2;

/// Composing views multiplies the sizes of their maps. This is a few reshapes' worth.
constexpr int64_t maxIndexGrowth = 256;

/// How a kernel reads a tensor, from best to worst.
enum class Access : uint8_t {
  Aligned,  ///< Each element once, in any order that its producer likes.
  Once,     ///< Each element at most once, at an index that the reader chooses.
  Repeated, ///< Some elements many times.
};

struct Demand {
  unsigned group;
  /// Two demands with the same path are for the same index. It is null at the root's own index, and
  /// else the operand at which the index last changed.
  OpOperand *path;
  Access access;
  /// By what factor the views on the way from the root may have lengthened an index.
  int64_t growth = 1;

  bool operator==(const Demand &) const = default;
};

int64_t growthOf(Operation *op) {
  int64_t divisions = 0;
  if (auto view = dyn_cast<ViewOp>(op))
    for (Expr e : view.getMap())
      divisions += e.complexity() - int64_t(e.terms().size());
  return 1 + divisions;
}

/// How an operation that does not just pass its index on reads an operand.
Access accessTo(OpOperand &operand) {
  Operation *op = operand.getOwner();
  if (auto view = dyn_cast<ViewOp>(op))
    return isLessEqual(view.getType().getNumElements(),
                       view.getSource().getType().getNumElements()) == Answer::Yes
               ? Access::Once
               : Access::Repeated;
  bool isOnce = isa<PadOp, ConcatOp, ReduceOp, ScanOp, ScatterOp, SortOp>(op) ||
                (isa<GatherOp>(op) && operand.getOperandNumber() > 0) ||
                (isa<AttentionOp>(op) && operand.getOperandNumber() > 2);
  return isOnce ? Access::Once : Access::Repeated;
}

/// Whether `tensor` comes from splats and iotas alone, in at most this many steps.
bool isFormula(Value tensor, int steps) {
  Operation *op = tensor.getDefiningOp();
  if (isa_and_nonnull<SplatOp, IotaOp>(op))
    return true;
  return steps > 0 && isa_and_nonnull<MapOp, ViewOp>(op) &&
         llvm::all_of(op->getOperands(), [&](Value x) { return isFormula(x, steps - 1); });
}

/// Whether the operation costs so little that it may stand in many groups. Beside the free ones,
/// that is a comparison of positions, such as a causal mask, and a number that follows from the
/// sizes.
bool mayRepeat(Operation *op) {
  // Enough for 1 / sqrt(float(size)) with a cast and a reshape more.
  constexpr int scalarSteps = 6;
  auto map = dyn_cast<MapOp>(op);
  if (!map)
    return isFree(op);
  return map.getType().getNumElements() == 1 ? isFormula(map, scalarSteps)
                                             : isComparison(map.getKind()) && isFormula(map, 1);
}

bool isReturned(Value tensor) {
  return llvm::any_of(tensor.getUsers(), [](Operation *user) {
    return isa<func::ReturnOp>(user) || (isa<ViewOp>(user) && isReturned(user->getResult(0)));
  });
}

/// Whether the operation rounds a result, which is stored in f32 whatever else reads it. Its
/// readers round as they load, which saves a kernel and, for a cache of keys, a pass over it.
bool narrowsResult(Operation *op) {
  auto map = dyn_cast<MapOp>(op);
  if (!map || map.getKind() != MapKind::Cast || !isHalf(elementTypeOf(map)))
    return false;
  Value source = map.getInputs()[0];
  if (auto view = source.getDefiningOp<ViewOp>())
    source = view.getSource();
  return elementTypeOf(source).isF32() && isReturned(source);
}

/// Whether the operation is a gather that costs the product that reads it no more than a view.
bool choosesMatrices(Operation *op) {
  std::optional<Product> product = Product::match(*op->user_begin());
  return product && product->chosenMatrices() == op;
}

/// Whether the operation is padding that a transform reads. It reads each pixel only a few times.
bool padsPatches(Operation *op) {
  auto *view = isa<PadOp>(op) && op->hasOneUse() ? *op->user_begin() : nullptr;
  return isa_and_nonnull<ViewOp>(view) &&
         llvm::all_of(view->getUsers(), llvm::IsaPred<TransformOp>);
}

/// The most inputs that a kernel gains by computing the operation's result and not reading it.
int64_t extraInputs(Operation *op) {
  return llvm::count_if(op->getOperands(), [](Value x) { return !x.getDefiningOp<SplatOp>(); }) -
         !isa<SplatOp>(op);
}

class Grouper {
public:
  Grouper(const Weights &weights, bool fuse) : weights(weights), fuse(fuse) {}

  SmallVector<Group> run(Block &block) {
    for (Operation &op : llvm::reverse(block)) {
      if (op.getNumResults() != 1 || isStep(&op) || weights.contains(op.getResult(0)))
        continue;
      SmallVector<Demand, 2> wanted = demands.lookup(op.getResult(0));
      bool isStored =
          targets.contains(op.getResult(0)) || llvm::any_of(op.getUsers(), needsStoredOperands);
      bool joins =
          fuse && (mayRepeat(&op) || narrowsResult(&op) || weights.isDecoded(op.getResult(0))
                       ? llvm::all_of(wanted, [&](Demand d) { return hasRoom(&op, d); })
                       : !isStored && wanted.size() == 1 && canJoin(&op, wanted[0]));
      if (joins)
        for (Demand demand : wanted)
          add(&op, demand);
      if (isStored || (!joins && !wanted.empty())) {
        groups.emplace_back();
        inputCounts.push_back(1);
        add(&op, {unsigned(groups.size() - 1), nullptr, Access::Aligned});
      }
    }
    for (Group &group : groups)
      std::ranges::reverse(group);
    std::ranges::reverse(groups);
    return std::move(groups);
  }

private:
  bool hasRoom(Operation *op, Demand demand) const {
    return groups[demand.group].size() < maxGroupSize &&
           inputCounts[demand.group] + extraInputs(op) <= maxGroupInputs &&
           (demand.growth == 1 ||
            demand.growth * growthOf(op) <= std::max(maxIndexGrowth, demand.growth));
  }

  bool canJoin(Operation *op, Demand demand) const {
    // These work on their result in memory, so nothing can follow them.
    if (!hasRoom(op, demand) || isa<PackOp, PlaceOp, ScatterOp, SortOp, RecurOp>(op))
      return false;
    // An anchor's tiles would share the bytes of a packed result.
    if (isAnchor(op))
      return demand.access == Access::Aligned &&
             !isPacked(elementTypeOf(groups[demand.group].front()->getResult(0))) &&
             llvm::none_of(groups[demand.group], isAnchor);
    if (isa<ConcatOp>(op) && op->getNumOperands() > maxFusedConcatInputs)
      return false;
    return demand.access != Access::Repeated || choosesMatrices(op) || padsPatches(op);
  }

  /// Whether `op` is a view that its kernel can apply, inverted, as it stores.
  bool becomesStoreMap(Operation *op, Demand demand) const {
    auto view = dyn_cast<ViewOp>(op);
    const Group &group = groups[demand.group];
    bool isLast = group.front() == op ||
                  (isa<PackOp>(group.front()) && group.front()->getOperand(0) == op->getResult(0));
    return view && isLast && invertMap(view.getMap(), shapeOf(view.getSource()), shapeOf(view));
  }

  void add(Operation *op, Demand demand) {
    if (Group &group = groups[demand.group]; group.empty() || group.back() != op) {
      group.push_back(op);
      inputCounts[demand.group] += extraInputs(op);
    }
    bool passesIndexOn = isa<MapOp, PackOp, PlaceOp>(op) || becomesStoreMap(op, demand);
    for (OpOperand &operand : op->getOpOperands()) {
      if (updatesOperand(op) && operand.getOperandNumber() == 0) {
        targets.insert(operand.get());
        continue;
      }
      Demand next = demand;
      if (!passesIndexOn)
        next = {demand.group, &operand, std::max(demand.access, accessTo(operand)),
                demand.growth * growthOf(op)};
      // A view that is wanted at two indices wants its source at two, under one path.
      if (mayRepeat(op) && demands.lookup(op->getResult(0)).size() > 1)
        next.access = Access::Repeated;
      if (auto &list = demands[operand.get()]; !llvm::is_contained(list, next))
        list.push_back(next);
    }
  }

  const Weights &weights;
  bool fuse;
  /// What is updated in place, which must be in memory whoever else computes it.
  DenseSet<Value> targets;
  /// Both the list and each group are backwards until the end.
  SmallVector<Group> groups;
  /// For each group, a bound on the tensors that it reads.
  SmallVector<int64_t> inputCounts;
  DenseMap<Value, SmallVector<Demand, 2>> demands;
};

} // namespace

SmallVector<Group> formGroups(Block &block, const Weights &weights, bool fuse) {
  return Grouper(weights, fuse).run(block);
}

} // namespace corbel
