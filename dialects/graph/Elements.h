// The element types of tensors: their numbers, their sizes in memory, and rounding to them.
//
// A type of fewer than 8 bits is *packed* wherever it is stored, as in ONNX: a tensor's elements
// form one stream of bits, lowest first, with zeros after the last. Such types and the 8-bit floats
// are for storage, and are computed in i8 and f32.

#pragma once

#include "mlir/IR/BuiltinTypes.h"

#include <numeric>

namespace corbel {

/// The type with this number in ONNX's TensorProto.DataType, which the artifact shares. Null if
/// there is none.
mlir::Type typeNumbered(mlir::MLIRContext *context, int64_t number);
int32_t numberOfType(mlir::Type element);

/// A boolean takes a byte.
inline int64_t storedBits(mlir::Type element) {
  return element.isInteger(1) ? 8 : element.getIntOrFloatBitWidth();
}
inline bool isPacked(mlir::Type element) { return storedBits(element) < 8; }
/// The fewest elements that fill whole bytes.
inline int64_t elementsPerGroup(mlir::Type element) { return 8 / std::gcd(storedBits(element), 8); }
/// Whether this is a float of 8 bits or fewer.
inline bool isMinifloat(mlir::Type element) {
  return llvm::isa<mlir::FloatType>(element) && storedBits(element) <= 8;
}
/// Whether integers of this type are extended with zeros.
inline bool isUnsigned(mlir::Type type) { return type.isUnsignedInteger() || type.isInteger(1); }
/// The elements in a vector, or 1 for a scalar.
inline int64_t widthOf(mlir::Type type) {
  auto vector = llvm::dyn_cast<mlir::VectorType>(type);
  return vector ? vector.getNumElements() : 1;
}

/// `value` as `graph.map cast` converts it.
llvm::APFloat roundTo(mlir::FloatType type, double value);

} // namespace corbel
