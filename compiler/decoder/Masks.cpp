// Computes attention's mask at some lengths, and compares it with a causal one.

#include "compiler/decoder/Masks.h"

#include "compiler/constants/Evaluate.h"
#include "compiler/decoder/Decoder.h"
#include "dialects/graph/Substitute.h"

#include "mlir/Analysis/SliceAnalysis.h"

using namespace mlir;
using namespace corbel::graph;

namespace corbel::decoder {
namespace {

/// The oldest exporters' stand-in for minus infinity.
constexpr double hidingBias = -1e4;

std::optional<HostTensor> evaluateAt(Value tensor, const Substitution &sizes) {
  SetVector<Operation *> slice;
  BackwardSliceOptions options;
  options.inclusive = true;
  (void)getBackwardSlice(tensor, &slice, options);
  OwningOpRef<ModuleOp> copy = ModuleOp::create(tensor.getLoc());
  IRMapping mapping;
  for (Operation *op : slice)
    copy->push_back(op->clone(mapping));
  substitute(*copy, sizes);
  return evaluate(mapping.lookupOrDefault(tensor));
}

/// For each score, whether it counts. Nothing if the mask does more than hide some.
std::optional<std::vector<bool>> visibleAt(AttentionOp op, int64_t earlier, int64_t queries) {
  Substitution sizes{{past(), earlier}, {tokens(), queries}};
  auto valueOf = [&](Value mask) { return mask ? evaluateAt(mask, sizes) : std::nullopt; };
  std::optional<HostTensor> bias = valueOf(op.getBias()), keep = valueOf(op.getKeep());
  if ((op.getBias() && !bias) || (op.getKeep() && !keep))
    return std::nullopt;
  std::vector<bool> visible;
  for (int64_t i : llvm::seq(bias ? bias->size() : queries * (earlier + queries))) {
    visible.push_back(!bias || bias->floatAt(i) > hidingBias);
    if (visible.back() && ((bias && bias->floatAt(i) != 0) || (keep && keep->integerAt(i) == 0)))
      return std::nullopt;
  }
  return visible;
}

bool isCausalAt(AttentionOp op, int64_t window, int64_t earlier, int64_t queries) {
  std::optional<std::vector<bool>> visible = visibleAt(op, earlier, queries);
  int64_t keys = earlier + queries;
  return visible && llvm::all_of(llvm::seq(std::ssize(*visible)), [&](int64_t i) {
           int64_t distance = earlier + i / keys % queries - i % keys;
           return (*visible)[i] == (distance >= 0 && distance < window);
         });
}

} // namespace

std::optional<int64_t> findWindow(AttentionOp op, int64_t maxLength) {
  std::optional<std::vector<bool>> last = visibleAt(op, maxLength - 1, 1);
  if (!last || std::ssize(*last) < maxLength)
    return std::nullopt;
  int64_t window = std::count(last->begin(), last->begin() + maxLength, true);
  int64_t queries = std::min<int64_t>(maxLength, 5);
  for (int64_t earlier : {int64_t(0), window - 2, maxLength / 2, maxLength})
    if (window == 0 ||
        !isCausalAt(op, window, std::clamp<int64_t>(earlier, 0, maxLength - queries), queries))
      return std::nullopt;
  return window == maxLength ? 0 : window;
}

} // namespace corbel::decoder
