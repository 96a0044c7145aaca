// ONNX's element types as MLIR's, and their names in messages.

#include "compiler/import/ElementTypes.h"

#include "compiler/import/Error.h"
#include "compiler/import/Limits.h"
#include "compiler/import/onnx-ml.pb.h"
#include "dialects/graph/Graph.h"
#include "dialects/symbolic/Syntax.h"

using namespace mlir;

namespace corbel::importer {

static std::string spellingOf(int64_t dataType) {
  return StringRef(onnx::TensorProto::DataType_Name(onnx::TensorProto::DataType(dataType))).lower();
}

Type elementType(MLIRContext *context, int64_t dataType) {
  check(dataType > 0 && dataType <= onnx::TensorProto::DataType_MAX, "{0} is not an element type",
        dataType);
  Type type = typeNumbered(context, dataType);
  if (!type)
    fail("the element type {0} is not supported", spellingOf(dataType));
  return type;
}

std::string nameOf(Type type) {
  if (type.isF32() || type.isF64())
    return type.isF32() ? "float32" : "float64";
  return spellingOf(numberOfType(type));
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
