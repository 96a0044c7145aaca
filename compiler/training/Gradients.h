// The rules of differentiation. Each takes an operation and `g`, the gradient for its result, and
// builds the gradient for one operand. That is null if the operation has none.
//
// A gradient of 0 stays 0 even where the derivative is infinite or NaN, so the branch that a
// selection does not take cannot spoil the one that it does.

#pragma once

#include "compiler/training/Step.h"

namespace corbel::training {

/// On an operation that passes no gradient on.
constexpr llvm::StringLiteral constantAttribute = "graph.no_gradient";

inline Tensor withoutGradient(Tensor x) {
  Tensor stored = x.builder().make<graph::PackOp>(x.value().getType(), x);
  stored.value().getDefiningOp()->setAttr(constantAttribute, x.builder().getUnitAttr());
  return stored;
}

/// Keeps CSE from merging `x` with the forward pass's, which would then have to store it.
inline Tensor recomputed(Tensor x) {
  x.value().getDefiningOp()->setAttr("graph.recomputed", x.builder().getUnitAttr());
  return x;
}

/// A tensor of the forward pass. One that only maps read is computed again, and so still fuses.
Tensor recall(Builder &b, mlir::Value tensor);

inline mlir::TypedAttr zeroOf(Tensor x) { return graph::numberOf(x.type(), 0); }
inline Tensor zerosLike(Builder &b, mlir::Value x) {
  return b.splat(0, graph::elementTypeOf(x), graph::shapeOf(x));
}
/// Unlike `Tensor::sum`, it drops the axes.
inline Tensor total(Tensor x, IntegersRef axes) {
  return x.builder().make<graph::ReduceOp>(graph::Combiner::Sum, x, axes);
}
/// For the source of a softmax whose result is `y`.
inline Tensor softmaxGradient(Tensor y, Tensor g, IntegersRef axes) {
  return y * (g - (g * y).sum(axes));
}

Tensor gradient(graph::MapOp op, unsigned operand, Tensor g);

Tensor gradient(graph::ViewOp op, unsigned operand, Tensor g);
Tensor gradient(graph::PadOp op, unsigned operand, Tensor g);
Tensor gradient(graph::ConcatOp op, unsigned operand, Tensor g);
Tensor gradient(graph::PlaceOp op, unsigned operand, Tensor g);
Tensor gradient(graph::GatherOp op, unsigned operand, Tensor g);
Tensor gradient(graph::ScatterOp op, unsigned operand, Tensor g);
inline Tensor gradient(graph::PackOp, unsigned, Tensor g) { return g; }

Tensor gradient(graph::MatMulOp op, unsigned operand, Tensor g);
Tensor gradient(graph::ConvOp op, unsigned operand, Tensor g);
Tensor gradient(graph::AttentionOp op, unsigned operand, Tensor g);

Tensor gradient(graph::ReduceOp op, unsigned operand, Tensor g);
Tensor gradient(graph::ScanOp op, unsigned operand, Tensor g);
Tensor gradient(graph::WindowOp op, unsigned operand, Tensor g);
Tensor gradient(graph::SoftmaxOp op, unsigned operand, Tensor g);
Tensor gradient(graph::NormalizeOp op, unsigned operand, Tensor g);

} // namespace corbel::training
