// The cache-attention pass: frees an ONNX decoder of its own cache, and of that cache's length.

#include "compiler/Passes.h"
#include "compiler/decoder/Decoder.h"
#include "compiler/decoder/Masks.h"
#include "compiler/decoder/Rows.h"
#include "compiler/fusion/Calls.h"
#include "compiler/simplify/Access.h"
#include "dialects/graph/Maps.h"
#include "dialects/graph/Substitute.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace corbel::graph;

namespace corbel {

#define GEN_PASS_DEF_CACHEATTENTION
#include "compiler/Passes.h.inc"

namespace decoder {
namespace {

using simplify::Access;

InFlightDiagnostic refuse(Operation *op) {
  return emitError(op->getLoc()) << nodeLabel(op->getLoc()) << ": ";
}

bool shiftsTokens(PadOp pad) {
  for (auto [from, to, low] : llvm::zip_equal(shapeOf(pad.getSource()), shapeOf(pad), pad.getLow()))
    if ((from != to || low != 0) && dependsOn({from, to, low}, tokens()))
      return true;
  return false;
}

/// Whether a formula of the indices into `shape` depends on a token's place in the run.
bool goesByToken(Expr formula, ShapeRef shape) {
  return llvm::any_of(llvm::zip(identityMap(shape), shape), [&](auto pair) {
    auto [index, size] = pair;
    return size.dependsOn(tokens()) && formula.dependsOn(index);
  });
}

/// How many neighbouring places each token has along an axis of that size, or 0.
int64_t placesPerToken(Expr size) {
  int64_t places = size.substitute(tokens(), 1).asConstant().value_or(0);
  return size == tokens() * places ? places : 0;
}

/// Whether a token reads another's row, or the row of a table that its place in the run chooses.
bool movesTokens(ViewOp view) {
  Expr token = Expr::index(0, tokens());
  Index index;
  for (auto [axis, size] : llvm::enumerate(shapeOf(view))) {
    int64_t places = placesPerToken(size);
    if (places == 0 && size.dependsOn(tokens()))
      return true;
    index.push_back(token * places + Expr::index(axis + 1, places ? places : size));
  }
  auto isForeign = [&](auto pair) {
    auto [formula, size] = pair;
    int64_t places = placesPerToken(size);
    return places ? floorDiv(formula, places) != token : formula.dependsOn(token);
  };
  return llvm::any_of(llvm::zip(applyMap(view.getMap(), index), shapeOf(view.getSource())),
                      isForeign);
}

/// If the keys or values are a cache followed by those of this run's tokens: the latter.
std::optional<Access> appendedTo(Value operand) {
  Access access(operand);
  while (access.is(MapKind::Cast))
    access = access.operand(0);
  auto concat = access.tensor.getDefiningOp<ConcatOp>();
  if (!concat || concat.getInputs().size() != 2)
    return std::nullopt;
  Value old = concat.getInputs()[0], added = concat.getInputs()[1];
  size_t axis = concat.getAxis();
  if (!isa<BlockArgument>(Access(old).tensor) || shapeOf(old)[axis] != past() ||
      shapeOf(added)[axis] != tokens() ||
      access.index[axis] != identityMap(shapeOf(operand))[rankOf(operand) - 2])
    return std::nullopt;
  return Access(added, access.index);
}

/// The index of an operand of attention, whose leading axes are the `heads`.
Index inHead(ShapeRef heads, Expr head, Expr row, Expr column) {
  Index index = delinearize(head, heads);
  index.append({row, column});
  return index;
}

/// How many neighbouring heads read the same keys and values.
int64_t groupOf(ShapeRef heads, const Access &key, const Access &value) {
  int64_t count = product(heads).offset(), group = count;
  for (const Access *access : {&key, &value}) {
    auto at = [&](int64_t head) {
      return applyMap(access->index, inHead(heads, head, Expr::index(0), Expr::index(1)));
    };
    for (int64_t head = 1; head < count; ++head)
      if (at(head) != at(head - 1))
        group = std::gcd(group, head);
  }
  return group;
}

class Rewriter {
public:
  explicit Rewriter(func::FuncOp function) : function(function), body(function.front()) {}

  /// Shortens the length to what the model's own checks allow, and drops those.
  LogicalResult fit(int64_t wanted, bool mayShorten) {
    maxLength = wanted;
    for (auto require : llvm::make_early_inc_range(body.getOps<RequireOp>())) {
      auto holdsAt = [&](int64_t earlier, int64_t count) {
        Expr value = substitute(require.getValue(), {{past(), earlier}, {tokens(), count}});
        return value.asConstant().value_or(0) >= 0;
      };
      auto holds = [&](int64_t length) { return holdsAt(length - 1, 1) && holdsAt(0, length); };
      int64_t most = *llvm::partition_point(llvm::seq<int64_t>(1, maxLength + 1), holds) - 1;
      if (most < 2)
        return emitError(require.getLoc())
               << "the model does not take every length of prompt and cache ("
               << require.getMessage() << "); export it with both dynamic";
      if (most < maxLength && !mayShorten)
        return emitError(require.getLoc())
               << "--max-seq-len is " << wanted << ", and the model has only " << most
               << " positions (" << require.getMessage() << ")";
      maxLength = most;
      require.erase();
    }
    return success();
  }

  LogicalResult run() {
    for (auto op : llvm::to_vector(body.getOps<AttentionOp>()))
      if (failed(replaceAttention(op)))
        return failure();
    eraseUnused(body);
    for (Operation &op : body)
      if (isa<IotaOp, ViewOp>(op))
        replacePositions(&op);
    eraseUnused(body);
    for (Operation &op : llvm::reverse(body))
      if (failed(checkKeepsTokensApart(&op)))
        return failure();
    if (body.getOps<CachedAttentionOp>().empty())
      return emitError(function.getLoc()) << "the logits do not depend on any attention to a cache";
    BitVector caches(function.getNumArguments(), true);
    return function.eraseArguments(caches.reset(0, positionsArgument + 1));
  }

  int64_t maxLength = 0;

private:
  LogicalResult replaceAttention(AttentionOp op) {
    ShapeRef heads = shapeOf(op).drop_back(2);
    std::optional<Access> key = appendedTo(op.getKey()), value = appendedTo(op.getValue());
    if (!key || !value || !product(heads).isConstant() || op.getType().getSize(-2) != tokens())
      return refuse(op) << "attention's keys and values are not a cache followed by those of the "
                           "new tokens";
    auto [known, isNew] = windows.try_emplace({op.getBias(), op.getKeep()});
    if (isNew)
      known->second = findWindow(op, maxLength);
    std::optional<int64_t> window = known->second;
    if (!window)
      return refuse(op) << "attention's mask is neither causal nor a sliding window, or it has a "
                           "bias, as ALiBi does";

    OpBuilder b(op);
    Location location = op.getLoc();
    int64_t group = groupOf(heads, *key, *value);
    Expr keyHeads = floorDiv(product(heads), group);
    auto flatten = [&](const Access &access, ShapeRef shape) {
      Index index = identityMap(shape);
      Expr head = index[1] * group + (shape.size() == 4 ? index[2] : 0);
      Value flat = view(b, location, access.tensor, shape,
                        applyMap(access.index, inHead(heads, head, index[0], index.back())));
      return castTo(b, location, flat, b.getF32Type());
    };
    Expr depth = op.getKey().getType().getSize(-1), width = op.getType().getSize(-1);
    Value queries = flatten(Access(op.getQuery()), {tokens(), keyHeads, group, depth});
    Value keys = flatten(*key, {tokens(), keyHeads, depth});
    Value values = flatten(*value, {tokens(), keyHeads, width});
    Value result = CachedAttentionOp::create(
        b, location, typeOf(queries).with({tokens(), keyHeads, group, width}), queries, keys,
        values, op.getScale(), op.getSoftcap(), *window);

    Index index = identityMap(shapeOf(op));
    Expr head = linearize(IndexRef(index).drop_back(2), heads);
    op.replaceAllUsesWith(
        view(b, location, castTo(b, location, result, elementTypeOf(op)), shapeOf(op),
             {index[heads.size()], floorDiv(head, group), mod(head, group), index.back()}));
    return success();
  }

  static Index formulasOf(Operation *op) {
    return TypeSwitch<Operation *, Index>(op)
        .Case([](IotaOp iota) { return Index{iota.getValue()}; })
        .Case<ViewOp, GatherOp>([](auto indexed) { return Index(indexed.getMap()); })
        .Case([](PadOp pad) { return Index(pad.getLow()); })
        .Default(Index());
  }

  /// What goes by `past + i` becomes a table for all positions, from which each token takes a row.
  void replacePositions(Operation *op) {
    Value result = op->getResult(0);
    ShapeRef shape = shapeOf(result);
    Index formulas = formulasOf(op);
    if (!dependsOn(formulas, past()) || dependsOn(shape, past()) ||
        llvm::count(shape, tokens()) != 1)
      return;
    int64_t axis = llvm::find(shape, tokens()) - shape.begin();
    Expr token = identityMap(shape)[axis];
    for (Expr &formula : formulas)
      formula = formula.substitute(past(), past() - token);
    if (dependsOn(formulas, token) || dependsOn(formulas, tokens()))
      return;
    OpBuilder b(op);
    Operation *table = b.clone(*op);
    substitute(table, {{past(), 0}, {tokens(), maxLength}});
    result.replaceAllUsesWith(
        takeRows(b, op->getLoc(), table->getResult(0), axis, body.getArgument(positionsArgument)));
  }

  /// The runtime mixes the tokens of several sequences, and cuts prompts where it likes.
  static LogicalResult checkKeepsTokensApart(Operation *op) {
    if (isStep(op))
      return refuse(op) << "a decoder's control flow and sizes may not depend on data or lengths";
    auto isOnTokens = [&](ArrayRef<int64_t> axes) {
      return dependsOn(permute(shapeOf(op->getOperand(0)), axes), tokens());
    };
    auto readsCache = [](Value x) {
      auto argument = dyn_cast<BlockArgument>(x);
      return (argument && argument.getArgNumber() > positionsArgument) ||
             dependsOn(shapeOf(x), past());
    };
    bool mixes =
        TypeSwitch<Operation *, bool>(op)
            .Case<ReduceOp, SoftmaxOp, NormalizeOp, GatherOp, ScatterOp>(
                [&](auto along) { return isOnTokens(along.getAxes()); })
            .Case<ScanOp, ConcatOp>([&](auto along) { return isOnTokens(along.getAxis()); })
            .Case([&](MatMulOp product) { return isOnTokens(rankOf(product) - 1); })
            .Case<LeastOp, SortOp>(
                [&](auto rows) { return isOnTokens(rankOf(rows.getSource()) - 1); })
            .Case([](PadOp pad) { return shiftsTokens(pad); })
            .Case([](ViewOp view) { return movesTokens(view); })
            .Case([](IotaOp iota) { return goesByToken(iota.getValue(), shapeOf(iota)); })
            .Case<ConvOp, WindowOp, RecurOp>([](auto) { return true; })
            .Default(false);
    if (dependsOn(formulasOf(op), past()) || llvm::any_of(op->getOperands(), readsCache))
      return refuse(op) << "it uses the cache, or its length, other than for attention and for "
                           "each token's position";
    if (mixes)
      return refuse(op) << "it may pass values from one token to another, which only attention to "
                           "a cache can do; if that is dynamic quantisation, compile the float "
                           "model with --weights";
    return success();
  }

  func::FuncOp function;
  Block &body;
  DenseMap<std::pair<Value, Value>, std::optional<int64_t>> windows;
};

} // namespace
} // namespace decoder

namespace {

struct CacheAttention : impl::CacheAttentionBase<CacheAttention> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto function = module.lookupSymbol<func::FuncOp>(decoder::entryName);
    auto wanted = module->getAttrOfType<IntegerAttr>(decoder::maxLengthAttribute);
    decoder::Rewriter rewriter(function);
    if (failed(rewriter.fit(wanted.getInt(), mayShorten)) || failed(rewriter.run()))
      return signalPassFailure();
    module->setAttr(decoder::maxLengthAttribute,
                    Builder(module).getI64IntegerAttr(rewriter.maxLength));
  }
};

} // namespace
} // namespace corbel
