// ONNX's element types as MLIR's, and their names in messages.

#pragma once

#include "dialects/symbolic/IndexMap.h"

#include "mlir/IR/BuiltinTypes.h"

namespace corbel::importer {

/// The type for a TensorProto.DataType. Fails on one that is not supported.
mlir::Type elementType(mlir::MLIRContext *context, int64_t dataType);

/// "float32", "uint8", "bool".
std::string nameOf(mlir::Type type);

/// Fails unless a tensor of this shape and type is within the limits.
void checkSize(ShapeRef shape, mlir::Type type);

} // namespace corbel::importer
