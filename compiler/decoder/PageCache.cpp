// The page-cache pass: gives each attention a cache of pages, which it extends in place.

#include "compiler/Passes.h"
#include "compiler/constants/Weights.h"
#include "compiler/decoder/Decoder.h"
#include "compiler/simplify/Access.h"
#include "dialects/graph/Maps.h"
#include "dialects/graph/Views.h"

using namespace mlir;
using namespace corbel::graph;

namespace corbel {

#define GEN_PASS_DEF_PAGECACHE
#include "compiler/Passes.h.inc"

namespace {

using decoder::pageTokens;

class Pager {
public:
  Pager(func::FuncOp function, Type element)
      : function(function), element(element), b(OpBuilder::atBlockBegin(&function.front())),
        positions(function.getArgument(decoder::positionsArgument)) {
    Location location = positions.getLoc();
    Expr tokens = decoder::tokens(), batch = decoder::batch(), seq = decoder::seq();
    for (Expr slack : {tokens - batch * seq, batch * seq - tokens})
      RequireOp::create(b, location, slack, "there must be a position for each token");

    positions.setType(typeOf(positions).with({batch, seq}));
    function.setType(
        b.getFunctionType(function.front().getArgumentTypes(), function.getResultTypes()));
    Expr token = Expr::index(0, tokens), sequence = floorDiv(token, seq);
    Value flat = view(b, location, positions, tokens, {sequence, mod(token, seq)});
    positions.replaceAllUsesExcept(flat, flat.getDefiningOp());

    Expr width = decoder::count("width");
    table =
        addArgument(function, {"pages"}, graph::TensorType::get({batch, width}, b.getI32Type()));
    RequireOp::create(b, location, width * pageTokens - seq, "the tokens must fit their pages");
    auto withPage = [&](MapKind kind) {
      return graph::map(b, location, kind, {flat, splatLike(b, location, flat, pageTokens)});
    };
    page = GatherOp::create(b, location, typeOf(flat), table, withPage(MapKind::Div),
                            ArrayRef<int64_t>(1), IndexRef(sequence));
    slot = withPage(MapKind::Rem);
  }

  void replace(CachedAttentionOp op, int64_t layer) {
    b.setInsertionPoint(op);
    // A page of keys is the right side of a product as it lies.
    Value keys = append(op.getKey(), /*slotAxis=*/3, "keys." + std::to_string(layer));
    Value values = append(op.getValue(), /*slotAxis=*/2, "values." + std::to_string(layer));
    op.replaceAllUsesWith(PagedAttentionOp::create(b, op.getLoc(), op.getType(), op.getQuery(),
                                                   keys, values, table, positions, op.getScale(),
                                                   op.getSoftcap(), op.getWindow())
                              .getResult());
    op.erase();
  }

private:
  /// A new cache, with `rows` written to it.
  Value append(Value rows, int64_t slotAxis, StringRef name) {
    Location location = b.getInsertionPoint()->getLoc();
    Shape shape(shapeOf(rows));
    shape.front() = decoder::count("cache_pages");
    shape.insert(shape.begin() + slotAxis, pageTokens);
    Value cache =
        addArgument(function, {name, decoder::stateRole}, graph::TensorType::get(shape, element));

    Index index = identityMap(shapeOf(rows));
    auto spread = [&](Value each) { return view(b, location, each, shapeOf(rows), index[0]); };
    SmallVector<Value> places{spread(page), spread(slot)};
    return ScatterOp::create(b, location, typeOf(cache), cache,
                             graph::castTo(b, location, rows, element), places, /*mask=*/Value(),
                             {0, slotAxis}, IndexRef(index).drop_front(), CombinerAttr(),
                             /*unique=*/true);
  }

  func::FuncOp function;
  Type element;
  OpBuilder b;
  /// Two arguments, and where each token's keys and values go.
  Value positions, table, page, slot;
};

bool isQuantized(Block &body) {
  Weights weights(body);
  return llvm::any_of(body.getOps<MatMulOp>(), [&](MatMulOp product) {
    return weights.isDecoded(simplify::Access(product.getRhs()).tensor) ||
           elementTypeOf(product).isInteger();
  });
}

struct PageCache : impl::PageCacheBase<PageCache> {
  using Base::Base;

  void runOnOperation() override {
    Builder b(&getContext());
    Block &body = getOperation().front();
    Type element = llvm::StringSwitch<Type>(type)
                       .Case("fp32", b.getF32Type())
                       .Case("fp16", b.getF16Type())
                       .Case("bf16", b.getBF16Type())
                       .Default(isQuantized(body) ? b.getF16Type() : b.getF32Type());
    Pager pager(getOperation(), element);
    for (auto [layer, op] : llvm::enumerate(llvm::to_vector(body.getOps<CachedAttentionOp>())))
      pager.replace(op, int64_t(layer));
  }
};

} // namespace
} // namespace corbel
