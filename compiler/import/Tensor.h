// Tensors with arithmetic, so that an operator reads like its formula:
//
//   return x * clamp(alpha * x + beta, 0, 1);
//
// Operands broadcast as in NumPy, and a number takes the type of the tensor beside it. Everything
// here checks its operands, and fails with a message for the user.

#pragma once

#include "dialects/graph/Graph.h"

namespace corbel::importer {

class Builder;

using Integers = llvm::SmallVector<int64_t>;
using IntegersRef = llvm::ArrayRef<int64_t>;

/// A value of the graph dialect, or null for an operand that is left out.
class Tensor {
public:
  Tensor() = default;
  Tensor(Builder &builder, mlir::Value value) : owner(&builder), handle(value) {}

  explicit operator bool() const { return bool(handle); }
  operator mlir::Value() const { return handle; }
  mlir::Value value() const { return handle; }
  Builder &builder() const { return *owner; }

  mlir::Type type() const { return graph::elementTypeOf(handle); }
  bool isFloat() const { return llvm::isa<mlir::FloatType>(type()); }
  ShapeRef shape() const { return graph::shapeOf(handle); }
  int64_t rank() const { return graph::rankOf(handle); }
  /// Here and below, a negative axis counts from the end.
  Expr size(int64_t axis) const { return shape()[this->axis(axis)]; }
  /// The type of a tensor with these elements and another shape.
  graph::TensorType withShape(ShapeRef shape) const { return graph::typeOf(handle).with(shape); }

  /// `axis`, checked and counted from the front.
  int64_t axis(int64_t axis) const;
  /// The axes from `first` to the last.
  Integers axesFrom(int64_t first) const;
  Tensor withRank(int64_t rank) const;
  Tensor withRankAtLeast(int64_t rank) const;
  /// A tensor of one element, with no dimensions.
  Tensor scalar() const { return conformTo(Shape(rank(), 1)).reshape({}); }

  Tensor cast(mlir::Type type) const;
  /// The same bits, read as a type of their size.
  Tensor bitcast(mlir::Type type) const;
  /// A narrow float as float32, so that a formula of several steps rounds only once.
  Tensor widen() const;
  /// The same, and an integer as a float that holds it, as far as one can.
  Tensor real() const;

  Tensor view(ShapeRef shape, IndexRef map) const;
  /// The caller sees to it that the number of elements stays the same.
  Tensor reshape(ShapeRef shape) const;
  /// Reshapes one axis into several.
  Tensor split(int64_t axis, ShapeRef sizes) const;
  /// Reshapes `count` axes into one.
  Tensor merge(int64_t first, int64_t count) const;
  Tensor transpose(IntegersRef order) const;
  Tensor moveAxis(int64_t from, int64_t to) const;
  Tensor slice(int64_t axis, Expr start, Expr size, Expr step = 1) const;
  /// Inserts dimensions of 1, which are the ascending `axes` of the result.
  Tensor unsqueeze(IntegersRef axes) const;
  /// Adds dimensions of 1 at the end, so that the first dimension broadcasts along `axis` of
  /// `other`.
  Tensor along(int64_t axis, Tensor other) const;
  Tensor broadcastTo(ShapeRef shape) const;
  /// The same elements, with sizes that must be equal written as in `shape`.
  Tensor conformTo(ShapeRef shape) const;
  /// Places the tensor at `low` in one of `shape` that is filled with `fill`.
  Tensor pad(IndexRef low, ShapeRef shape, mlir::TypedAttr fill) const;
  /// Cut off, or filled up, at the end of an axis.
  Tensor resize(int64_t axis, Expr size, double fill = 0) const;

  /// These keep the ascending `axes`, with a size of 1.
  Tensor reduce(graph::Combiner combiner, IntegersRef axes) const;
  Tensor sum(IntegersRef axes) const { return reduce(graph::Combiner::Sum, axes); }
  Tensor mean(IntegersRef axes) const;

private:
  Builder *owner = nullptr;
  mlir::Value handle;
};

/// Prints the shape, for messages.
llvm::raw_ostream &operator<<(llvm::raw_ostream &os, Tensor tensor);

/// `axis` of `rank` dimensions, checked and counted from the front.
int64_t normalizeAxis(int64_t axis, int64_t rank);
/// The same for several, which are sorted and must differ.
Integers normalizeAxes(IntegersRef axes, int64_t rank);

void checkSameType(Tensor a, Tensor b);
Shape broadcastShapes(Builder &builder, ShapeRef a, ShapeRef b);

Tensor concat(llvm::ArrayRef<Tensor> parts, int64_t axis);
/// NumPy's: a vector is a row on the left and a column on the right, and batches broadcast.
Tensor matmul(Tensor a, Tensor b);

/// `data` at `indices` on its ascending `axes` and at `rest` on the others. The indices have the
/// result's shape. Where they follow a formula, this is a view.
Tensor gather(Tensor data, IntegersRef axes, llvm::ArrayRef<Tensor> indices, IndexRef rest);
/// NumPy's: the dimensions of `indices` take the place of `axis`.
Tensor take(Tensor data, int64_t axis, Tensor indices);
/// Each element's index on `axis`.
Tensor positionsAlong(Tensor x, int64_t axis);
/// The position of the first or the last minimum or maximum along `axis`, which is kept.
Tensor findExtreme(Tensor x, graph::Combiner combiner, int64_t axis, bool last = false);

/// A tensor or a number. At least one operand of a function is a tensor.
struct Operand {
  Operand(Tensor tensor) : tensor(tensor) {}
  Operand(double number) : number(number) {}

  Tensor tensor;
  double number = 0;
};

Tensor map(graph::MapKind kind, llvm::ArrayRef<Operand> operands);

inline Tensor operator-(Tensor x) { return map(graph::MapKind::Neg, {x}); }
inline Tensor operator+(Operand a, Operand b) { return map(graph::MapKind::Add, {a, b}); }
inline Tensor operator-(Operand a, Operand b) { return map(graph::MapKind::Sub, {a, b}); }
inline Tensor operator*(Operand a, Operand b) { return map(graph::MapKind::Mul, {a, b}); }
inline Tensor operator/(Operand a, Operand b) { return map(graph::MapKind::Div, {a, b}); }
inline Tensor operator%(Operand a, Operand b) { return map(graph::MapKind::Rem, {a, b}); }
inline Tensor operator&(Operand a, Operand b) { return map(graph::MapKind::And, {a, b}); }
inline Tensor operator|(Operand a, Operand b) { return map(graph::MapKind::Or, {a, b}); }
inline Tensor operator^(Operand a, Operand b) { return map(graph::MapKind::Xor, {a, b}); }
inline Tensor operator<<(Operand a, Operand b) { return map(graph::MapKind::Shl, {a, b}); }
inline Tensor operator>>(Operand a, Operand b) { return map(graph::MapKind::Shr, {a, b}); }
inline Tensor operator<(Operand a, Operand b) { return map(graph::MapKind::Lt, {a, b}); }
inline Tensor operator<=(Operand a, Operand b) { return map(graph::MapKind::Le, {a, b}); }
inline Tensor operator>(Operand a, Operand b) { return b < a; }
inline Tensor operator>=(Operand a, Operand b) { return b <= a; }
inline Tensor equal(Operand a, Operand b) { return map(graph::MapKind::Eq, {a, b}); }
inline Tensor notEqual(Operand a, Operand b) { return map(graph::MapKind::Ne, {a, b}); }

inline Tensor square(Tensor x) { return x * x; }
inline Tensor abs(Tensor x) { return map(graph::MapKind::Abs, {x}); }
inline Tensor floor(Tensor x) { return map(graph::MapKind::Floor, {x}); }
inline Tensor ceil(Tensor x) { return map(graph::MapKind::Ceil, {x}); }
inline Tensor round(Tensor x) { return map(graph::MapKind::Round, {x}); }
inline Tensor sqrt(Tensor x) { return map(graph::MapKind::Sqrt, {x}); }
inline Tensor exp(Tensor x) { return map(graph::MapKind::Exp, {x}); }
inline Tensor log(Tensor x) { return map(graph::MapKind::Log, {x}); }
inline Tensor tanh(Tensor x) { return map(graph::MapKind::Tanh, {x}); }
inline Tensor erf(Tensor x) { return map(graph::MapKind::Erf, {x}); }
inline Tensor sin(Tensor x) { return map(graph::MapKind::Sin, {x}); }
inline Tensor cos(Tensor x) { return map(graph::MapKind::Cos, {x}); }
inline Tensor pow(Operand a, Operand b) { return map(graph::MapKind::Pow, {a, b}); }
inline Tensor minimum(Operand a, Operand b) { return map(graph::MapKind::Min, {a, b}); }
inline Tensor maximum(Operand a, Operand b) { return map(graph::MapKind::Max, {a, b}); }
inline Tensor clamp(Tensor x, Operand low, Operand high) { return minimum(maximum(x, low), high); }
inline Tensor where(Tensor condition, Operand a, Operand b) {
  return map(graph::MapKind::Select, {condition, a, b});
}

/// log(1 + x), accurate where x is small.
Tensor log1p(Tensor x);
/// exp(x) - 1, likewise.
inline Tensor expm1(Tensor x) { return tanh(x * 0.5) * (exp(x) + 1); }

Tensor softmax(Tensor x, IntegersRef axes);
Tensor logSoftmax(Tensor x, IntegersRef axes);

/// Casts a float to an integer `type`, clamping it to that range first.
Tensor saturate(Tensor x, mlir::Type type);

} // namespace corbel::importer
