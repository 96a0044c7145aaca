// Builds sources of tensors, and run-time checks.

#include "compiler/import/Builder.h"

using namespace mlir;
using namespace corbel::graph;

namespace corbel::importer {

static TypedAttr firstElementOf(const HostTensor &tensor) {
  Type type = tensor.type.getElementType();
  if (isa<FloatType>(type))
    return FloatAttr::get(type, tensor.floatAt(0));
  return IntegerAttr::get(type, APInt(64, tensor.integerAt(0)).trunc(type.getIntOrFloatBitWidth()));
}

TypedAttr Builder::asNumber(Tensor tensor) {
  std::optional<HostTensor> host = known.constant(tensor);
  return host && host->size() == 1 ? firstElementOf(*host) : TypedAttr();
}

Tensor Builder::constant(HostTensor tensor) {
  if (tensor.size() == 1)
    return make<SplatOp>(tensor.type, firstElementOf(tensor));
  return {*this, createConstant(*this, location, std::move(tensor))};
}

Tensor Builder::splat(double value, Type type, ShapeRef shape) {
  return make<SplatOp>(graph::TensorType::get(shape, type), numberOf(type, value));
}

Tensor Builder::iota(Expr value, ShapeRef shape) {
  auto type = graph::TensorType::get(shape, getI64Type());
  if (value.isConstant())
    return make<SplatOp>(type, getI64IntegerAttr(value.offset()));
  return make<IotaOp>(type, value);
}

Tensor Builder::integers(IndexRef elements, ShapeRef shape) {
  if (llvm::all_of(elements, [](Expr e) { return e.isConstant(); }))
    return constant<int64_t>(llvm::map_to_vector(elements, [](Expr e) { return e.offset(); }),
                             shape, getI64Type());
  if (llvm::all_equal(elements))
    return iota(elements.front(), shape);
  auto parts = llvm::map_to_vector(elements, [&](Expr e) { return iota(e, {1}); });
  return concat(parts, 0).reshape(shape);
}

Tensor Builder::fold(Tensor tensor) {
  if (!tensor.type().isInteger() ||
      isa_and_nonnull<ConstantOp, SplatOp, IotaOp>(tensor.value().getDefiningOp()))
    return tensor;
  std::optional<Index> elements = known.integers(tensor);
  if (!elements)
    return tensor;
  Tensor folded = integers(*elements, tensor.shape()).cast(tensor.type());
  if (folded.value().getDefiningOp<MapOp>())
    if (std::optional<HostTensor> host = known.constant(folded))
      return constant(std::move(*host));
  return folded;
}

void Builder::addRequirement(Expr value, const std::string &cause) {
  if (known.isNonNegative(-value - 1))
    throw ImportError(cause);
  RequireOp::create(*this, location, value, subject + ": " + cause);
  known.assume(value);
}

} // namespace corbel::importer
