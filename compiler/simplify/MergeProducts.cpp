// The merge-products pass: products of one tensor with several constant matrices become one, which
// reads that tensor once and has more columns to share among workers.

#include "compiler/Passes.h"
#include "compiler/simplify/Access.h"
#include "compiler/simplify/Analysis.h"
#include "dialects/graph/Maps.h"
#include "dialects/graph/Views.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace corbel::graph;

namespace corbel {

#define GEN_PASS_DEF_MERGEPRODUCTS
#include "compiler/Passes.h.inc"

using namespace simplify;

namespace {

struct Projection {
  MatMulOp product;
  std::optional<Access> bias;
  /// The product, or its sum with the bias.
  Value result;
};

Projection projectionOf(MatMulOp product, const ValueSet &constants) {
  auto add = dyn_cast_or_null<MapOp>(soleUserOf(product));
  if (add && add.getKind() == MapKind::Add) {
    Access bias(add.getInputs()[add.getInputs()[0] == product]);
    if (isConstant(bias, constants) && isPerChannel(bias, shapeOf(product)))
      return {product, bias, add};
  }
  return {product, std::nullopt, product};
}

Value biasOf(OpBuilder &builder, Projection projection) {
  Value result = projection.result;
  if (projection.bias)
    return channelsOf(builder, result.getLoc(), *projection.bias, shapeOf(result));
  return SplatOp::create(builder, result.getLoc(), typeOf(result).with(shapeOf(result).back()),
                         numberOf(elementTypeOf(result), -0.0));
}

void merge(MutableArrayRef<Projection> group) {
  MatMulOp first = group.front().product;
  OpBuilder builder(first);
  Location location = builder.getFusedLoc(
      llvm::map_to_vector(group, [](Projection &each) { return each.product.getLoc(); }));
  auto join = [&](int64_t axis, function_ref<Value(Projection &)> part) -> Value {
    return ConcatOp::create(builder, location, llvm::map_to_vector(group, part), axis);
  };

  Value weights = join(1, [](Projection &each) { return each.product.getRhs(); });
  Value all = MatMulOp::create(builder, location, first.getLhs(), weights);
  if (llvm::any_of(group, [](Projection &each) { return each.bias.has_value(); })) {
    Value biases = join(0, [&](Projection &each) { return biasOf(builder, each); });
    biases = broadcastTo(builder, location, biases, shapeOf(all));
    all = map(builder, location, MapKind::Add, {all, biases});
  }
  Expr start = 0;
  for (Projection &each : group) {
    Expr width = shapeOf(each.result).back();
    each.result.replaceAllUsesWith(
        slice(builder, each.result.getLoc(), all, rankOf(all) - 1, start, width));
    start += width;
  }
}

/// A merged product stands where the first of its parts did, so all weights must come before that.
void hoistConstants(Block &block, const ValueSet &constants) {
  Operation *firstOther = nullptr;
  for (Operation &op : llvm::make_early_inc_range(block)) {
    bool isHoisted = op.getNumResults() == 1 && constants.contains(op.getResult(0));
    if (isHoisted && firstOther)
      op.moveBefore(firstOther);
    else if (!isHoisted && !firstOther)
      firstOther = &op;
  }
}

struct MergeProducts : impl::MergeProductsBase<MergeProducts> {
  void runOnOperation() override {
    ValueSet constants = findConstants(getOperation());
    for (Block &block : getOperation()) {
      llvm::MapVector<std::pair<Value, Type>, SmallVector<Projection, 1>> byInput;
      for (MatMulOp product : block.getOps<MatMulOp>())
        // Slices would keep quantised products from requantising their own sums.
        if (rankOf(product.getRhs()) == 2 && isa<FloatType>(elementTypeOf(product)) &&
            !isMinifloat(elementTypeOf(product.getRhs())) && constants.contains(product.getRhs()) &&
            !constants.contains(product.getLhs()))
          byInput[{product.getLhs(), elementTypeOf(product.getRhs())}].push_back(
              projectionOf(product, constants));
      byInput.remove_if([](const auto &entry) { return entry.second.size() < 2; });
      if (!byInput.empty())
        hoistConstants(block, constants);
      for (auto &[input, group] : byInput)
        merge(group);
    }
    eraseUnused(getOperation());
  }
};

} // namespace
} // namespace corbel
