// Chooses the products that get 16-bit operands, and the tensors that are stored in 16 bits.

#pragma once

#include "compiler/precision/Estimates.h"

namespace corbel {

/// The operands that an anchor multiplies. Other operations have none.
llvm::MutableArrayRef<mlir::OpOperand> factorsOf(mlir::Operation *op);

/// All is f32 but what lies between products. There the first product has already rounded, and the
/// second will. So inputs, masks and positions keep their digits on their way to the first product,
/// as do the results of the last on their way out.
class Choices {
public:
  Choices(mlir::Block &block, Estimates &estimates);

  /// Whether the factors of this product, or the table of this gather, are to have 16 bits.
  bool narrowsOperands(mlir::Operation *op) const { return narrowed.contains(op); }
  bool narrows(mlir::Value tensor) const { return narrow.contains(tensor); }
  /// Whether a 16-bit product multiplies the tensor's elements as they are.
  bool isFactor(mlir::Value tensor) const { return factors.contains(tensor); }

private:
  void findLearned(mlir::Block &block);
  void findResiduals(mlir::Block &block);
  bool readsTable(mlir::Operation *op) const;
  bool mayNarrowFactors(mlir::Operation *op);
  void choose(mlir::Operation *op);

  Estimates &estimates;
  /// What has been through a product, or comes from a table of weights.
  simplify::ValueSet learned;
  /// Running sums over a model's layers, which outgrow what any layer sees.
  simplify::ValueSet residuals;
  /// What reaches, with no 16-bit product between, a function that magnifies a rounding error.
  simplify::ValueSet sensitive;
  /// What a 16-bit product multiplies, and what else leads to one.
  simplify::ValueSet factors, wanted;

  simplify::ValueSet narrow;
  llvm::DenseSet<mlir::Operation *> narrowed;
};

} // namespace corbel
