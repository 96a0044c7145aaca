// Replaces each fused function on tensors by a tile program on buffers.

#include "compiler/Passes.h"
#include "compiler/TargetPass.h"
#include "compiler/fusion/Calls.h"
#include "compiler/fusion/Chain.h"
#include "compiler/layout/Product.h"
#include "compiler/tiling/BlockProduct.h"
#include "compiler/tiling/Elementwise.h"
#include "compiler/tiling/Kernel.h"
#include "compiler/tiling/Work.h"
#include "dialects/plan/Plan.h"

using namespace mlir;

namespace corbel {

#define GEN_PASS_DEF_TILEKERNELS
#include "compiler/Passes.h.inc"

namespace {

using namespace graph;

/// Every symbol that the kernel mentions, by name.
Index symbolsIn(func::FuncOp kernel) {
  Index symbols;
  auto collect = [&](Expr e) {
    e.forEachVariable([&](const Atom &atom) {
      if (atom.kind == Atom::Kind::Symbol && !llvm::is_contained(symbols, Expr::of(&atom)))
        symbols.push_back(Expr::of(&atom));
    });
  };
  kernel.getBody().walk([&](Operation *op) {
    for (NamedAttribute named : op->getAttrs()) {
      if (auto one = dyn_cast<ExprAttr>(named.getValue()))
        collect(one.getValue());
      else if (auto many = dyn_cast<ExprListAttr>(named.getValue()))
        llvm::for_each(many.getValue(), collect);
    }
  });
  llvm::sort(symbols, [](Expr a, Expr b) { return compareForms(a, b) < 0; });
  return symbols;
}

DictionaryAttr describe(Builder &b, const Schedule &s) {
  NamedAttrList fields;
  fields.append("tile", b.getDenseI64ArrayAttr({s.rows, s.columns, s.depth}));
  fields.append("block", b.getDenseI64ArrayAttr({s.blockRows, s.blockColumns}));
  if (s.threadRows * s.threadColumns > 1)
    fields.append("threads", b.getDenseI64ArrayAttr({s.threadRows, s.threadColumns}));
  if (s.vectorWidth)
    fields.append("vector", b.getI64IntegerAttr(*s.vectorWidth));
  if (s.stages > 1)
    fields.append("stages", b.getI64IntegerAttr(s.stages));
  return fields.getDictionary(b.getContext());
}

struct TileKernels : TargetPass<impl::TileKernelsBase<TileKernels>> {
  using TargetPass::TargetPass;

  void runFor(const Target &target) override {
    DenseSet<StringRef> stagesOnly;
    getOperation().walk([&](func::CallOp call) { stagesOnly.insert(call.getCallee()); });
    getOperation().walk([&](plan::LaunchOp launch) { stagesOnly.erase(launch.getKernel()); });
    // Chains come first, as they read their stages.
    auto kernels = llvm::filter_to_vector(getOperation().getOps<func::FuncOp>(), tile::isKernel);
    auto isChain = [](func::FuncOp kernel) { return kernel->hasAttr(bandAttribute); };
    auto others = llvm::filter_to_vector(kernels, std::not_fn(isChain));
    for (func::FuncOp chain : llvm::filter_to_vector(kernels, isChain))
      target.tile(chain, plain);
    for (func::FuncOp kernel : others)
      if (stagesOnly.contains(kernel.getName()))
        kernel.erase();
      else
        target.tile(kernel, plain);
  }
};

} // namespace

void tileByAnchor(Kernel &kernel, bool plain) {
  Operation *anchor = kernel.anchor;
  if (isPacked(elementTypeOf(kernel.core)))
    tilePacked(kernel);
  else if (isa_and_nonnull<AttentionOp, PagedAttentionOp>(anchor))
    tileAttention(kernel);
  else if (isa_and_nonnull<TransformOp>(anchor))
    tileTransform(kernel);
  else if (isa_and_nonnull<ScanOp>(anchor))
    tileScan(kernel);
  else if (isa_and_nonnull<ScatterOp>(anchor))
    tileScatter(kernel);
  else if (isa_and_nonnull<LeastOp>(anchor))
    tileLeast(kernel);
  else if (isa_and_nonnull<SortOp>(anchor))
    tileSort(kernel);
  else if (isa_and_nonnull<RecurOp>(anchor))
    tileRecurrence(kernel, plain);
  else if (isa_and_nonnull<SoftmaxOp, NormalizeOp>(anchor) ||
           (!plain && isa_and_nonnull<ReduceOp>(anchor)))
    tileSweeps(kernel);
  else if (auto blocks = plain ? std::nullopt : BlockProduct::match(anchor, kernel.target))
    tileBlockProduct(kernel, *blocks);
  else if (!plain && kernel.style.hasCaches && kernel.decodesWeights())
    tileDecodedProduct(kernel);
  else if (!plain && anchor && Product::match(anchor))
    tileProduct(kernel);
  else
    tilePointwise(kernel, plain);
}

void tileFunction(func::FuncOp function, const Target &target, bool plain,
                  function_ref<bool(Kernel &)> own) {
  OpBuilder b(function);
  Expr flops = flopsIn(function), traffic = trafficOf(function);

  Block *source = &function.front(), *body = b.createBlock(&function.getBody(), function.end());
  for (Type type :
       llvm::concat<const Type>(function.getArgumentTypes(), function.getResultTypes())) {
    Type element = storedType(cast<graph::TensorType>(type).getElementType());
    body->addArgument(MemRefType::get({ShapedType::kDynamic}, element), function.getLoc());
  }
  tile::Builder builder(function.getLoc(), body);
  if (function->hasAttr(bandAttribute)) {
    tileChain(function, builder, target);
  } else {
    Kernel kernel(function, builder, body->getArguments(), target);
    if (typeOf(kernel.core).getNumElements() == 0)
      kernel.b.grid(Expr(0));
    else if (!own || !own(kernel))
      tileByAnchor(kernel, plain);
    function->setAttr(tile::scheduleAttribute, describe(b, kernel.schedule));
  }
  func::ReturnOp::create(builder);
  source->erase();

  function.setFunctionType(b.getFunctionType(body->getArgumentTypes(), {}));
  function->setAttr(tile::flopsAttribute, ExprAttr::get(b.getContext(), flops));
  function->setAttr(trafficAttribute, ExprAttr::get(b.getContext(), traffic));
  function->setAttr(tile::symbolsAttribute, ExprListAttr::get(b.getContext(), symbolsIn(function)));
}

void Target::tile(func::FuncOp function, bool plain) const { tileFunction(function, *this, plain); }

} // namespace corbel
