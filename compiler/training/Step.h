// The function that takes one step of training, while a pass adds to it.
//
//   imported        (inputs..., parameters...)                      → outputs..., statistics...
//   add-objective   (inputs..., labels, parameters...)              → loss, statistics...
//   differentiate                                                   → loss, statistics, gradients
//   add-optimizer   (inputs..., labels, learning rate, state...)    → loss, norm, next state...
//
// The passes write their formulas with the importer's tensors.

#pragma once

#include "compiler/import/Builder.h"
#include "compiler/training/Attributes.h"
#include "dialects/graph/Ports.h"

namespace corbel::training {

using namespace importer;

class Step {
public:
  /// Takes the results off the module's public function, and puts them back in `finish`.
  explicit Step(mlir::ModuleOp module);
  void finish();

  struct Result {
    Tensor tensor;
    graph::Port port;
  };

  /// Its name gains underscores if the model has such an input already.
  Tensor addInput(std::string name, ShapeRef shape, mlir::Type element);
  /// An argument that the session owns, and that starts as zeros.
  Tensor addState(const llvm::Twine &name, graph::TensorType type);
  /// Adds a state's next value to the results.
  void update(Tensor state, Tensor next) { results.push_back({next, {nameOf(state), ownedRole}}); }

  /// Among the results too. The operation that makes `with` may go on reading `tensor`.
  void replace(mlir::Value tensor, Tensor with);

  llvm::SmallVector<Tensor> parameters();
  llvm::StringRef nameOf(mlir::Value argument);
  /// As in `node "/fc/MatMul" (MatMul)`.
  std::string describe(mlir::Operation *op);
  /// What one of the module's dictionaries has for a node, or nothing.
  llvm::StringRef lookUp(llvm::StringRef dictionary, llvm::StringRef node);

  /// What is built from now on is a node of this name, in profiles.
  void enter(llvm::StringRef name) { b.location = mlir::NameLoc::get(b.getStringAttr(name)); }
  /// Fails the run here, with `message`, unless the one element of `integer` is within `range`.
  void require(Tensor integer, Interval range, const llvm::Twine &message);

  mlir::func::FuncOp function;
  Guesses guesses;
  Builder b;
  llvm::SmallVector<Result> results;
};

/// `Generated` is the base that TableGen writes for the pass.
template <typename Generated> struct StepPass : Generated {
  using Generated::Generated;

  virtual void extend(Step &step) = 0;

  void runOnOperation() final {
    try {
      Step step(this->getOperation());
      extend(step);
      step.finish();
    } catch (const ImportError &error) {
      mlir::emitError(this->getOperation().getLoc(), error.what());
      this->signalPassFailure();
    }
  }
};

} // namespace corbel::training
