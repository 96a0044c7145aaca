// Reading a host tensor's elements, and putting it into the IR.

#include "compiler/constants/BitStream.h"
#include "compiler/constants/Elements.h"
#include "compiler/constants/Evaluate.h"

#include "mlir/IR/BuiltinDialect.h"
#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;

namespace corbel {
namespace {

/// Constants up to this size are attributes, which can be read in a dump and which CSE can merge.
constexpr size_t maxInlineBytes = 1024;

template <typename Number> Number elementAt(const HostTensor &tensor, int64_t i) {
  Type element = tensor.type.getElementType();
  Number value{};
  char code = isPacked(element) ? char(constants::codeAt(tensor.bytes, storedBits(element), i)) : 0;
  const char *data = isPacked(element) ? &code : &tensor.bytes[i * bytesPerElement(element)];
  constants::Row row{const_cast<char *>(data), 0};
  constants::load<Number>(element, row, value);
  return value;
}

/// The next of constant0, constant1, ... MLIR would find it by trying each in turn.
std::string nextResourceName(MLIRContext *context) {
  auto &blobs = DenseResourceElementsHandle::getManagerInterface(context).getBlobManager();
  auto name = [](uint32_t number) { return "constant" + std::to_string(number); };
  return name(*llvm::partition_point(llvm::seq<uint32_t>(INT32_MAX),
                                     [&](uint32_t number) { return blobs.lookup(name(number)); }));
}

} // namespace

int64_t HostTensor::size() const { return type.getNumElements().offset(); }
double HostTensor::floatAt(int64_t i) const { return elementAt<double>(*this, i); }
TypedAttr HostTensor::attributeAt(int64_t i) const {
  Type element = type.getElementType();
  if (isa<FloatType>(element))
    return graph::numberOf(element, floatAt(i));
  return IntegerAttr::get(element, APInt(64, integerAt(i)).trunc(element.getIntOrFloatBitWidth()));
}

int64_t HostTensor::integerAt(int64_t i) const { return elementAt<int64_t>(*this, i); }

Value createConstant(OpBuilder &builder, Location location, HostTensor tensor) {
  RankedTensorType stored = graph::attributeTypeOf(tensor.type);
  ElementsAttr value;
  if (tensor.bytes.size() <= maxInlineBytes) {
    value = DenseElementsAttr::getFromRawBuffer(stored, tensor.bytes);
  } else {
    auto keepAlive = [owner = std::move(tensor.owner)](void *, size_t, size_t) {};
    value = DenseResourceElementsAttr::get(
        stored, nextResourceName(builder.getContext()),
        AsmResourceBlob(tensor.bytes, /*dataAlignment=*/1, keepAlive, /*dataIsMutable=*/false));
  }
  return graph::ConstantOp::create(builder, location, tensor.type, value);
}

} // namespace corbel
