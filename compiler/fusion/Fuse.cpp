// Outlines each group of operations as a function, and merges the identical ones.

#include "compiler/Passes.h"
#include "compiler/fusion/Calls.h"
#include "compiler/fusion/Groups.h"
#include "compiler/simplify/Access.h"
#include "dialects/tile/Tile.h"

using namespace mlir;

namespace corbel {

#define GEN_PASS_DEF_FUSE
#include "compiler/Passes.h.inc"

namespace {

using namespace graph;

/// What sets a quantised product apart.
StringRef qualifierOf(Operation *anchor, const Group &group) {
  if (!isa<MatMulOp, ConvOp>(anchor))
    return "";
  if (elementTypeOf(anchor->getOperand(0)).isInteger(8) ||
      (elementTypeOf(anchor->getOperand(0)).isInteger(16) &&
       elementTypeOf(anchor->getOperand(1)).isInteger(8)))
    return "int8_";
  if (isMinifloat(elementTypeOf(anchor->getOperand(0))))
    return "fp8_";
  Operation *weights = simplify::Access(anchor->getOperand(1)).tensor.getDefiningOp();
  return isa_and_nonnull<MapOp>(weights) && llvm::is_contained(group, weights) ? "dequantizing_"
                                                                               : "";
}

std::string kindOf(const Group &group) {
  const auto *anchor = llvm::find_if(group, isAnchor);
  if (anchor == group.end()) {
    if (llvm::any_of(group, llvm::IsaPred<GatherOp>))
      return "gather";
    return llvm::any_of(group, llvm::IsaPred<MapOp>) ? "elementwise" : "copy";
  }
  StringRef kind = (*anchor)->getName().stripDialect();
  if (auto conv = dyn_cast<ConvOp>(*anchor))
    kind = conv.isDepthwise() ? "depthwise" : "convolution";
  return (qualifierOf(*anchor, group) + kind).str();
}

/// Names the group's nodes, but not those of a free operation that it merely shares.
Location locationOf(const Group &group) {
  SmallVector<Location> parts;
  for (Operation *op : group)
    if (op == group.back() || !isFree(op))
      parts.push_back(op->getLoc());
  return FusedLoc::get(group.back()->getContext(), parts);
}

ArrayAttr faultsOf(const Group &group) {
  Builder b(group.back()->getContext());
  SmallVector<Attribute> messages;
  for (Operation *op : group)
    op->walk([&](Operation *inner) {
      TypeSwitch<Operation *>(inner).Case<GatherOp, ScatterOp>([&](auto indexed) {
        auto sizes = permute(shapeOf(inner->getOperand(0)), indexed.getAxes());
        messages.push_back(b.getStringAttr(
            llvm::formatv("{0}: an index is out of range for a size of {1:$[ × ]}",
                          nodeLabel(op->getLoc()), llvm::make_range(sizes.begin(), sizes.end()))));
      });
    });
  return b.getArrayAttr(messages);
}

/// A concatenation's kernel has a loop nest for each input, and LLVM's time grows faster than a
/// function does. A wide one becomes a tree, whose leaves are often one and the same kernel.
void splitWideConcats(Block &block) {
  constexpr size_t maxInputs = 32;
  for (auto concat : block.getOps<ConcatOp>())
    while (concat.getInputs().size() > maxInputs) {
      OpBuilder b(concat);
      SmallVector<Value> parts;
      for (ValueRange rest = concat.getInputs(); !rest.empty();) {
        ValueRange part = rest.take_front(maxInputs);
        parts.push_back(ConcatOp::create(b, concat.getLoc(), part, int64_t(concat.getAxis())));
        rest = rest.drop_front(part.size());
      }
      concat->setOperands(parts);
    }
}

class Outliner {
public:
  explicit Outliner(ModuleOp module) : module(module) {}

  /// Builds a call to a function that computes the group.
  func::CallOp outline(const Group &group) {
    // A target comes first, and comes again if it is also read, since it is overwritten.
    bool updates = updatesOperand(group.back());
    llvm::SetVector<Value> read;
    for (Operation *op : group)
      for (Value operand : op->getOperands().drop_front(updatesOperand(op)))
        if (!llvm::is_contained(group, operand.getDefiningOp()))
          read.insert(operand);
    SmallVector<Value> operands(group.back()->getOperands().take_front(updates));
    llvm::append_range(operands, read);

    OpBuilder b(group.back());
    func::FuncOp kernel = intern(build(group, operands));
    auto call = func::CallOp::create(b, locationOf(group), kernel, operands);
    if (ArrayAttr faults = faultsOf(group); !faults.empty())
      call->setAttr(faultsAttribute, faults);
    return call;
  }

private:
  static OwningOpRef<func::FuncOp> build(const Group &group, ValueRange operands) {
    Operation *root = group.back();
    OpBuilder b(root->getContext());
    auto kernel =
        func::FuncOp::create(root->getLoc(), kindOf(group),
                             b.getFunctionType(operands.getTypes(), root->getResultTypes()));
    kernel.setPrivate();
    kernel->setAttr(tile::kindAttribute, b.getStringAttr(kindOf(group)));
    b.setInsertionPointToEnd(kernel.addEntryBlock());
    IRMapping mapping;
    mapping.map(operands, kernel.getArguments());
    // A splat waits for its first use, so that layers which share it still get the same kernel.
    llvm::SmallPtrSet<Operation *, 8> waiting;
    for (Operation *op : group) {
      if (op != root && isa<SplatOp>(op)) {
        waiting.insert(op);
        continue;
      }
      for (Value operand : op->getOperands())
        if (waiting.erase(operand.getDefiningOp()))
          b.clone(*operand.getDefiningOp(), mapping);
      b.clone(*op, mapping);
    }
    if (updatesOperand(root)) {
      mapping.lookup(root)->setOperand(0, kernel.getArgument(0));
      kernel->setAttr(tile::updatesAttribute, b.getUnitAttr());
    }
    func::ReturnOp::create(b, root->getLoc(), mapping.lookup(root->getResult(0)));
    return kernel;
  }

  /// Two kernels are the same if they print the same, as locations are not printed.
  func::FuncOp intern(OwningOpRef<func::FuncOp> kernel) {
    std::string text;
    llvm::raw_string_ostream os(text);
    kernel->print(os, OpPrintingFlags().assumeVerified().useLocalScope());
    func::FuncOp &known = kernels[text];
    if (!known) {
      known = kernel.release();
      known.setName((known.getName() + "_" + Twine(kernels.size() - 1)).str());
      module.push_back(known);
    }
    return known;
  }

  ModuleOp module;
  llvm::StringMap<func::FuncOp> kernels;
};

struct Fuse : impl::FuseBase<Fuse> {
  using Base::Base;

  void runOnOperation() override {
    Outliner outliner(getOperation());
    for (auto entry : llvm::to_vector(getOperation().getOps<func::FuncOp>())) {
      Block &body = entry.front();
      splitWideConcats(body);
      // Every call is built before any is used, so that all groups still see the graph as it was.
      SmallVector<std::pair<Operation *, func::CallOp>> calls;
      for (const Group &group : formGroups(body, Weights(body), !separate))
        calls.emplace_back(group.back(), outliner.outline(group));
      // The arithmetic that makes weights goes on reading the operations themselves.
      for (auto [root, call] : calls)
        root->replaceUsesWithIf(call,
                                [](OpOperand &use) { return needsStoredOperands(use.getOwner()); });
      eraseUnused(body);
    }
  }
};

} // namespace
} // namespace corbel
