// Helpers for passing values to intrinsics.

#include "targets/gpu/Instructions.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace corbel::gpu {

using tile::Values;

Values callIntrinsic(tile::Builder &b, const Twine &name, TypeRange results, ValueRange arguments) {
  StringAttr intrinsic = b.getStringAttr(name);
  if (results.empty())
    return LLVM::CallIntrinsicOp::create(b, intrinsic, arguments)->getResults();
  if (results.size() == 1)
    return LLVM::CallIntrinsicOp::create(b, results[0], intrinsic, arguments)->getResults();
  Type record = LLVM::LLVMStructType::getLiteral(b.getContext(), SmallVector<Type>(results));
  Value all = LLVM::CallIntrinsicOp::create(b, record, intrinsic, arguments).getResult(0);
  Values fields;
  for (int64_t i = 0; i < int64_t(results.size()); ++i)
    fields.push_back(LLVM::ExtractValueOp::create(b, all, i));
  return fields;
}

Value int32(tile::Builder &b, int64_t value) {
  return b.constant(b.getI32IntegerAttr(int32_t(value)), {});
}

Values elementsOf(tile::Builder &b, Value value) {
  tile::Sizes sizes = tile::sizesOf(value);
  if (sizes.empty())
    return {value};
  Values elements;
  for (int64_t i = 0; i < sizes[0]; ++i)
    elements.push_back(b.createOrFold<vector::ExtractOp>(value, i));
  return elements;
}

Value vectorOf(tile::Builder &b, ValueRange elements) {
  if (elements.size() == 1)
    return elements[0];
  auto type = VectorType::get({int64_t(elements.size())}, elements[0].getType());
  return vector::FromElementsOp::create(b, type, elements);
}

Value reinterpret(tile::Builder &b, ValueRange parts, Type type) {
  Values elements;
  if (parts.size() > 1)
    for (Value part : parts)
      llvm::append_range(elements, elementsOf(b, part));
  Value whole = parts.size() > 1 ? vectorOf(b, elements) : parts[0];
  return whole.getType() == type ? whole : LLVM::BitcastOp::create(b, type, whole);
}

} // namespace corbel::gpu
