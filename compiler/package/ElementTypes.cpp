// MLIR's element types as the artifact's.

#include "compiler/package/ElementTypes.h"

#include "dialects/graph/Graph.h"

using namespace mlir;

corbel::artifact::ElementType corbel::artifactType(Type type) {
  using enum artifact::ElementType;
  unsigned width = type.getIntOrFloatBitWidth();
  if (graph::isString(type))
    return String;
  if (width == 1)
    return Bool;
  if (type.isBF16())
    return BFloat16;
  constexpr std::array floats = {Undefined, Float16, Float32, Float64};
  constexpr std::array signedIntegers = {Int8, Int16, Int32, Int64};
  constexpr std::array unsignedIntegers = {UInt8, UInt16, UInt32, UInt64};
  size_t size = llvm::Log2_32(width / 8);
  if (isa<FloatType>(type))
    return floats.at(size);
  return (type.isUnsignedInteger() ? unsignedIntegers : signedIntegers).at(size);
}
