// Chooses chains of kernels and the height of their bands, and gives each a function.

#include "compiler/Passes.h"
#include "compiler/TargetPass.h"
#include "compiler/decoder/Decoder.h"
#include "compiler/fusion/Chain.h"
#include "dialects/tile/Tile.h"

using namespace mlir;

namespace corbel {

#define GEN_PASS_DEF_CHAINKERNELS
#include "compiler/Passes.h.inc"

namespace {

/// Bounds a kernel's compile time.
constexpr size_t maxStages = 4;
/// With fewer bands, threads would be idle that the stages on their own keep busy.
constexpr int64_t minBands = 14;
/// A product's band should fill its register tiles, and repay reading the weights again.
constexpr int64_t wantedRows = 48, minRows = 12;

/// The lines in a band, if the chain is worth having.
std::optional<int64_t> chooseBand(const Chain &chain, int64_t cacheBytes) {
  size_t last = chain.stages.size() - 1;
  auto scratchBytes = [&](int64_t band) {
    int64_t bytes = 0;
    for (auto [k, stage] : llvm::enumerate(ArrayRef(chain.stages).drop_back()))
      bytes += chain.reach(k, band) * chain.rowsInLine(k) * stage.rowElements.value_or(0) *
               bytesPerElement(graph::elementTypeOf(stage.call->getResult(0)));
    return bytes;
  };
  int64_t narrowest = wantedRows, weightBytes = 0;
  for (auto [k, stage] : llvm::enumerate(chain.stages)) {
    if (stage.weightBytes != 0)
      narrowest = std::min(narrowest, chain.rowsInLine(k));
    weightBytes += stage.weightBytes;
  }
  // Each band copies the lines that it shares with the next, so it should have twice as many.
  const std::optional<Slide> &slide = chain.stages[chain.pivot()].slide;
  int64_t band = std::max(divideUp(wantedRows, narrowest),
                          slide ? divideUp(2 * (slide->span - slide->stride), slide->stride) : 1);
  band = std::min(band, chain.stages[last].likelyRows / chain.rowsInLine(last) / minBands);
  while (band > 0 && scratchBytes(band) > cacheBytes / 2)
    --band;
  // Weights that are too large to stay come from the next cache, once for each band.
  bool isWide = band * narrowest >= minRows * divideUp(weightBytes, 2 * cacheBytes);
  // A worker that starts anew computes the shared lines again.
  bool isTall = !slide || slide->span - slide->stride <= band * slide->stride;
  return band > 0 && isWide && isTall ? std::optional(band) : std::nullopt;
}

class Chainer {
public:
  Chainer(ModuleOp module, int64_t cacheBytes) : functions(module), cacheBytes(cacheBytes) {}

  void run(Block &block) {
    for (Operation &op : llvm::reverse(block))
      if (auto call = dyn_cast<func::CallOp>(op))
        plans[call] = bestFrom(call);
    DenseSet<Operation *> taken;
    SmallVector<const Plan *> chosen;
    for (auto call : block.getOps<func::CallOp>()) {
      const Plan &plan = plans[call];
      auto calls = llvm::map_to_vector(
          plan.chain.stages, [](const Stage &stage) -> Operation * { return stage.call; });
      // Two chains may want the same reader.
      if (calls.empty() || llvm::any_of(calls, [&](Operation *op) { return taken.contains(op); }))
        continue;
      taken.insert_range(calls);
      chosen.push_back(&plan);
    }
    for (const Plan *plan : chosen)
      replace(plan->chain, plan->band);
    plans.clear();
  }

private:
  /// The chain that starts at a call, if any should.
  struct Plan {
    Chain chain;
    int64_t band = 0;
    /// What it and the best chains after it keep in the cache.
    int64_t savedBytes = 0;
  };

  static func::CallOp onlyReader(func::CallOp call) {
    return call->hasOneUse() ? dyn_cast<func::CallOp>(*call->user_begin()) : nullptr;
  }

  int64_t savedAfter(func::CallOp call) const {
    auto found = plans.find(onlyReader(call));
    return found == plans.end() ? 0 : found->second.savedBytes;
  }

  /// The longest chain may end at the largest tensor, where a shorter one would let the next hold
  /// it.
  Plan bestFrom(func::CallOp call) const {
    Plan best{.savedBytes = savedAfter(call)};
    Chain chain;
    for (int64_t saved = 0; call && chain.stages.size() < maxStages &&
                            chain.append(call, functions.lookup<func::FuncOp>(call.getCallee()));
         call = onlyReader(call)) {
      if (std::optional<int64_t> band = saved > 0 ? chooseBand(chain, cacheBytes) : std::nullopt;
          band && saved + savedAfter(call) >= best.savedBytes)
        best = {chain, *band, saved + savedAfter(call)};
      const Stage &stage = chain.stages.back();
      int64_t bytes = stage.likelyRows * stage.rowElements.value_or(0) *
                      bytesPerElement(graph::elementTypeOf(call.getResult(0)));
      // A small tensor stays in the cache anyway.
      if (bytes < cacheBytes)
        break;
      saved += bytes;
    }
    return best;
  }

  void replace(const Chain &chain, int64_t band) {
    llvm::SetVector<Value> operands;
    SmallVector<Location> locations;
    Operation *last = nullptr;
    for (const Stage &stage : chain.stages) {
      for (Value operand : stage.call->getOperands())
        if (!last || operand != last->getResult(0))
          operands.insert(operand);
      locations.push_back(stage.call->getLoc());
      last = stage.call;
    }
    OpBuilder b(last);
    last->replaceAllUsesWith(func::CallOp::create(b, b.getFusedLoc(locations),
                                                  kernelFor(chain, operands.getArrayRef(), band),
                                                  operands.getArrayRef()));
    for (const Stage &stage : llvm::reverse(chain.stages))
      stage.call->erase();
  }

  func::FuncOp kernelFor(const Chain &chain, ValueRange operands, int64_t band) {
    // The stages, and which of the operands each takes.
    SmallVector<int64_t> wiring;
    SmallVector<StringRef> names, kinds;
    for (Stage stage : chain.stages) {
      names.push_back(stage.kernel.getName());
      kinds.push_back(stage.kernel->getAttrOfType<StringAttr>(tile::kindAttribute));
      for (Value operand : stage.call.getOperands())
        wiring.push_back(llvm::find(operands, operand) - operands.begin());
    }
    func::FuncOp &kernel = kernels[{names, wiring}];
    if (kernel)
      return kernel;

    Operation *last = chain.stages.back().call;
    OpBuilder b(last->getContext());
    kernel = func::FuncOp::create(last->getLoc(), "chain_" + std::to_string(kernels.size() - 1),
                                  b.getFunctionType(operands.getTypes(), last->getResultTypes()));
    kernel.setPrivate();
    kernel->setAttr(tile::kindAttribute, b.getStringAttr(llvm::join(kinds, "+")));
    kernel->setAttr(bandAttribute, b.getI64IntegerAttr(band));
    b.setInsertionPointToEnd(kernel.addEntryBlock());
    IRMapping mapping;
    mapping.map(operands, kernel.getArguments());
    for (const Stage &stage : chain.stages)
      b.clone(*stage.call, mapping);
    func::ReturnOp::create(b, last->getLoc(), mapping.lookup(last->getResult(0)));
    functions.insert(kernel);
    return kernel;
  }

  SymbolTable functions;
  int64_t cacheBytes;
  DenseMap<Operation *, Plan> plans;
  std::map<std::pair<SmallVector<StringRef>, SmallVector<int64_t>>, func::FuncOp> kernels;
};

struct ChainKernels : TargetPass<impl::ChainKernelsBase<ChainKernels>> {
  using TargetPass::TargetPass;

  void runFor(const Target &target) override {
    Chainer chainer(getOperation(), target.style().cacheBytes);
    for (auto function :
         llvm::filter_to_vector(getOperation().getOps<func::FuncOp>(), std::not_fn(tile::isKernel)))
      // A step of one token would be one band, and leave all threads but one idle.
      if (!decoder::isEntry(function))
        chainer.run(function.front());
  }
};

} // namespace
} // namespace corbel
