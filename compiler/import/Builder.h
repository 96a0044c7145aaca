// Appends operations to the model's function, and keeps track of what is known about them.

#pragma once

#include "compiler/import/Error.h"
#include "compiler/import/KnownValues.h"
#include "compiler/import/Tensor.h"

namespace corbel::importer {

class Builder : public mlir::OpBuilder {
public:
  explicit Builder(mlir::Block *block)
      : OpBuilder(OpBuilder::atBlockEnd(block)), location(getUnknownLoc()) {}

  /// The place and the description of the node that is being built.
  mlir::Location location;
  std::string subject;
  KnownValues known;

  template <typename Op, typename... Arguments> Tensor make(Arguments &&...arguments) {
    return {*this, createOrFold<Op>(location, std::forward<Arguments>(arguments)...)};
  }

  Tensor constant(HostTensor tensor);
  /// A constant of `values`, which are of the C++ type that stores `type`.
  template <typename T> Tensor constant(llvm::ArrayRef<T> values, ShapeRef shape, mlir::Type type) {
    auto copy = std::make_shared<std::vector<T>>(values.vec());
    return constant({graph::TensorType::get(shape, type),
                     {reinterpret_cast<const char *>(copy->data()), values.size() * sizeof(T)},
                     copy});
  }
  Tensor splat(double value, mlir::Type type, ShapeRef shape = {});
  /// int64 elements that are a function of `identityMap(shape)`.
  Tensor iota(Expr value, ShapeRef shape = {});
  /// int64 elements, in row-major order.
  Tensor integers(IndexRef elements, ShapeRef shape);

  /// The element of a constant that has exactly one; null for any other tensor.
  mlir::TypedAttr asNumber(Tensor tensor);

  /// `tensor` made straight from its elements, if they are known integers, so that what computed
  /// them is no longer used.
  Tensor fold(Tensor tensor);

  /// Makes sure that `value` is not negative: now if that can be decided, and else at run time.
  template <typename... Arguments>
  void require(Expr value, const char *format, const Arguments &...arguments) {
    if (!known.isNonNegative(value))
      addRequirement(value, llvm::formatv(format, arguments...));
  }

  /// Makes sure that two sizes are equal, and returns the simpler.
  template <typename... Arguments>
  Expr unify(Expr a, Expr b, const char *format, const Arguments &...arguments) {
    require(a - b, format, arguments...);
    require(b - a, format, arguments...);
    return b.complexity() < a.complexity() ? b : a;
  }

private:
  void addRequirement(Expr value, const std::string &cause);
};

} // namespace corbel::importer
