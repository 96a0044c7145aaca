// Writes an entry point's buffers and steps as a table, with ifs and loops as jumps.

#pragma once

#include "compiler/package/ShapeProgram.h"
#include "dialects/plan/Plan.h"

namespace corbel {

/// Adds an entry to a list of the table.
template <typename T> T &appendTo(std::vector<std::unique_ptr<T>> &list) {
  return *list.emplace_back(std::make_unique<T>());
}

/// Whether the requirement is checked before the first step, and so is no step itself.
bool isCheckedFirst(plan::RequireOp require);

class PlanWriter {
public:
  /// The kernels are numbered in the order in which the entry's module has them.
  PlanWriter(plan::EntryOp entry, ShapeProgram &shapes, artifact::PlanT &plan);

  /// The weights have no extents yet. Returns them, to be filled in.
  llvm::SmallVector<std::pair<plan::WeightOp, artifact::BufferT *>> write();

private:
  void addBuffer(mlir::Operation *op);
  void addSteps(mlir::Region &steps);
  void addStep(mlir::Operation *op);
  void addLaunch(plan::LaunchOp op);
  void addHost(plan::HostOp op);
  /// To the end of the plan as it is by the time that the result is called.
  std::function<void()> addForwardJump(Expr condition);
  template <typename Action> void add(Action action) {
    appendTo(plan.steps).action.Set(std::move(action));
  }

  std::vector<uint32_t> numbersOf(mlir::ValueRange buffers) const;
  std::vector<uint32_t> symbolsOf(IndexRef symbols);

  plan::EntryOp entry;
  ShapeProgram &shapes;
  artifact::PlanT &plan;
  llvm::StringMap<std::pair<uint32_t, mlir::func::FuncOp>> kernels;
  llvm::DenseMap<mlir::Value, uint32_t> numbers;
  uint32_t inputCount = 0, outputCount = 0;
  llvm::SmallVector<std::pair<plan::WeightOp, artifact::BufferT *>> weights;
};

} // namespace corbel
