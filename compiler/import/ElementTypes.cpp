// ONNX's element types as MLIR's, and their names in messages.

#include "compiler/import/ElementTypes.h"

#include "compiler/import/Error.h"
#include "compiler/import/Limits.h"
#include "compiler/import/onnx-ml.pb.h"
#include "dialects/graph/Graph.h"
#include "dialects/symbolic/Syntax.h"

using namespace mlir;

namespace corbel::importer {

Type elementType(MLIRContext *context, int64_t dataType) {
  using Proto = onnx::TensorProto;
  Builder types(context);
  switch (dataType) {
  case Proto::FLOAT:
    return types.getF32Type();
  case Proto::DOUBLE:
    return types.getF64Type();
  case Proto::FLOAT16:
    return types.getF16Type();
  case Proto::BFLOAT16:
    return types.getBF16Type();
  case Proto::STRING:
    return graph::stringType(context);
  case Proto::BOOL:
    return types.getI1Type();
  case Proto::INT8:
    return types.getI8Type();
  case Proto::INT16:
    return types.getI16Type();
  case Proto::INT32:
    return types.getI32Type();
  case Proto::INT64:
    return types.getI64Type();
  case Proto::UINT8:
    return types.getIntegerType(8, /*isSigned=*/false);
  case Proto::UINT16:
    return types.getIntegerType(16, /*isSigned=*/false);
  case Proto::UINT32:
    return types.getIntegerType(32, /*isSigned=*/false);
  case Proto::UINT64:
    return types.getIntegerType(64, /*isSigned=*/false);
  default:
    check(dataType > 0 && dataType <= Proto::DataType_MAX, "{0} is not an element type", dataType);
    fail("the element type {0} is not supported",
         StringRef(Proto::DataType_Name(Proto::DataType(dataType))).lower());
  }
}

std::string nameOf(Type type) {
  if (type.isInteger(1))
    return "bool";
  if (graph::isString(type))
    return "string";
  const char *family = type.isUnsignedInteger() ? "uint"
                       : type.isInteger()       ? "int"
                       : type.isBF16()          ? "bfloat"
                                                : "float";
  return family + std::to_string(type.getIntOrFloatBitWidth());
}

void checkSize(ShapeRef shape, Type type) {
  check(int64_t(shape.size()) <= maxRank, "a tensor has {0} dimensions; the limit is {1}",
        shape.size(), maxRank);
  uint64_t bytes = bytesPerElement(type);
  for (Expr size : shape) {
    if (size.range().high < 0)
      fail("the shape {0} has a negative size", toString(shape));
    check(size.complexity() <= maxSizeComplexity,
          "a size has become too complex a formula; fix dimensions with --dim");
    bytes = llvm::SaturatingMultiply<uint64_t>(
        bytes, std::max<int64_t>({size.range().low, size.divisor(), 1}));
  }
  if (bytes > maxTensorBytes)
    fail("{0} {1} is too large; the limit for one tensor is {2}", nameOf(type), toString(shape),
         runtime::formatBytes(maxTensorBytes));
}

} // namespace corbel::importer
