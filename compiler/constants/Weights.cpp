// Decides which tensors are computed at compile time and stored in the artifact.

#include "compiler/constants/Weights.h"

#include "compiler/constants/Evaluate.h"

using namespace mlir;

namespace corbel {

/// A tensor this small is worth storing to save a kernel, whatever it was made from.
constexpr int64_t smallElements = 4096;
/// How far an intermediate may outgrow its constants. It bounds the memory that folding takes.
constexpr int64_t maxIntermediateElements = int64_t(1) << 26;

Weights::Weights(Block &block) {
  // For each tensor that could be evaluated, how many stored elements it is made from.
  DenseMap<Value, int64_t> sources;
  int64_t allStored = 0;
  for (Operation &op : block) {
    if (op.getNumResults() != 1 || !(isEvaluable(&op) || isa<graph::PartOp>(op)) ||
        !llvm::all_of(op.getOperands(), [&](Value operand) { return sources.contains(operand); }))
      continue;
    Value result = op.getResult(0);
    int64_t size = graph::typeOf(result).getNumElements().offset();
    if (isa<graph::PackOp>(op)) {
      weights.insert(result);
      continue;
    }
    // A filter is transformed so as to be stored, though it grows.
    int64_t stored = isa<graph::ConstantOp, graph::TransformOp>(op) ? size : 0;
    allStored += stored;
    for (Value operand : op.getOperands())
      stored =
          isa<graph::ConcatOp>(op) ? stored + sources[operand] : std::max(stored, sources[operand]);
    // Joining a tensor to itself doubles the count, any number of times over.
    stored = std::min(stored, 2 * allStored);
    if (size > 2 * stored + maxIntermediateElements)
      continue;
    sources[result] = stored;
    // A kernel computes a splat or an iota for less than it would pay to load it.
    bool isCheap = isa<graph::SplatOp, graph::IotaOp>(op);
    // A small broadcast is still better left as a view: a tile then loads each element once.
    if (!isCheap && size <= (isa<graph::ViewOp>(op) ? stored : std::max(stored, smallElements)))
      weights.insert(result);
  }
  findDecoded(block);
}

void Weights::findDecoded(Block &block) {
  // For each formula of weights, whether it reads a packed one.
  DenseMap<Value, bool> formulas;
  auto isFormula = [&](Value tensor) { return formulas.contains(tensor); };
  for (Operation &op : block) {
    if (op.getNumResults() == 1 && contains(op.getResult(0)))
      formulas[op.getResult(0)] = isa<graph::PackOp>(op);
    else if (isa<graph::MapOp, graph::ViewOp, graph::SplatOp>(op) &&
             llvm::all_of(op.getOperands(), isFormula)) {
      bool readsPack =
          llvm::any_of(op.getOperands(), [&](Value operand) { return formulas.at(operand); });
      formulas[op.getResult(0)] = readsPack;
    }
  }
  for (Operation &op : llvm::reverse(block)) {
    auto map = dyn_cast<graph::MapOp>(op);
    auto isInDecoding = [&](Operation *user) {
      return user->getNumResults() == 1 && isDecoded(user->getResult(0));
    };
    if (map && isFormula(map) && !contains(map) &&
        (formulas.at(map) || llvm::any_of(map->getUsers(), isInDecoding)))
      decoded.insert(map);
  }
}

} // namespace corbel
