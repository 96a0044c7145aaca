// The tensors that a model stores, in each of ONNX's encodings.

#include "compiler/import/StoredTensors.h"

#include "compiler/constants/BitStream.h"
#include "compiler/import/ElementTypes.h"
#include "compiler/import/Error.h"
#include "dialects/symbolic/Syntax.h"

using namespace mlir;

namespace corbel::importer {
namespace {

/// A few bytes of file can describe a sparse tensor of any size, and it is made dense in memory.
constexpr int64_t maxSparseBytes = int64_t(2) << 30;

template <typename Proto>
graph::TensorType typeOf(MLIRContext *context, const Proto &proto, int64_t dataType) {
  Shape shape(proto.dims().begin(), proto.dims().end());
  Type element = elementType(context, dataType);
  checkSize(shape, element);
  return graph::TensorType::get(shape, element);
}

/// The low `width` bytes of each entry. Narrow types are stored one to an entry, as their bits.
template <typename Entries> ModelFile::Bytes narrow(const Entries &entries, int64_t width) {
  auto bytes = std::make_shared<std::vector<char>>(entries.size() * width);
  for (auto [position, entry] : llvm::enumerate(entries))
    std::memcpy(bytes->data() + position * width, &entry, width);
  return {*bytes, bytes};
}

ModelFile::Bytes packed(ArrayRef<char> codes, Type type) {
  auto stream = std::make_shared<std::vector<char>>(constants::packCodes(codes, storedBits(type)));
  return {*stream, stream};
}

ModelFile::Bytes readTypedField(const onnx::TensorProto &proto, Type type) {
  int64_t width = bytesPerElement(type);
  if (type.isF32())
    return narrow(proto.float_data(), width);
  if (type.isF64())
    return narrow(proto.double_data(), width);
  if (type.isSignlessInteger(64))
    return narrow(proto.int64_data(), width);
  if (type.isUnsignedInteger() && width >= 4)
    return narrow(proto.uint64_data(), width);
  // An entry is a byte of packed elements, unless those straddle bytes.
  ModelFile::Bytes entries = narrow(proto.int32_data(), width);
  return isPacked(type) && 8 % storedBits(type) != 0 ? packed(entries.data, type) : entries;
}

HostTensor readDense(MLIRContext *context, ModelFile &file, const onnx::TensorProto &proto) {
  graph::TensorType type = typeOf(context, proto, proto.data_type());
  uint64_t size = type.getNumBytes().offset();
  std::optional<ModelFile::Bytes> bytes = file.findData(proto, size);
  if (!bytes)
    bytes = readTypedField(proto, type.getElementType());
  if (bytes->data.size() != size)
    fail("it has {0} bytes of data, but {1} {2} takes {3}", bytes->data.size(),
         nameOf(type.getElementType()), toString(type.getShape()), size);
  return {type, bytes->data, bytes->owner};
}

HostTensor readSparse(MLIRContext *context, ModelFile &file, const onnx::SparseTensorProto &proto) {
  graph::TensorType type = typeOf(context, proto, proto.values().data_type());
  file.expandedBytes += type.getNumElements().offset() * bytesPerElement(type.getElementType());
  check(file.expandedBytes <= maxSparseBytes,
        "it is too large; the limit for all sparse tensors, made dense, is {0}",
        runtime::formatBytes(maxSparseBytes));
  HostTensor values = readDense(context, file, proto.values());
  HostTensor indices = readDense(context, file, proto.indices());
  // An index is either a row-major offset or a row of coordinates.
  Shape extents =
      indices.type.getRank() == 2 ? Shape(type.getShape()) : Shape{type.getNumElements()};
  check(indices.type.getElementType().isInteger() &&
            indices.size() == values.size() * int64_t(extents.size()),
        "its indices do not match its values");

  Type element = type.getElementType();
  int64_t width = bytesPerElement(element), next = 0;
  auto bytes = std::make_shared<std::vector<char>>(type.getNumElements().offset() * width);
  for (int64_t position : llvm::seq(values.size())) {
    int64_t offset = 0;
    for (Expr extent : extents) {
      int64_t index = indices.integerAt(next++);
      check(index >= 0 && index < extent.offset(), "its index {0} is out of range", index);
      offset = offset * extent.offset() + index;
    }
    if (isPacked(element))
      (*bytes)[offset] = char(constants::codeAt(values.bytes, storedBits(element), position));
    else
      std::memcpy(bytes->data() + offset * width, &values.bytes[position * width], width);
  }
  ModelFile::Bytes dense =
      isPacked(element) ? packed(*bytes, element) : ModelFile::Bytes{*bytes, bytes};
  return {type, dense.data, dense.owner};
}

HostTensor namingErrors(StringRef name, function_ref<HostTensor()> read) {
  try {
    return read();
  } catch (const ImportError &error) {
    fail("tensor {0}: {1}", quote(name), error.what());
  }
}

} // namespace

HostTensor readTensor(MLIRContext *context, ModelFile &file, const onnx::TensorProto &proto) {
  return namingErrors(proto.name(), [&] { return readDense(context, file, proto); });
}

HostTensor readTensor(MLIRContext *context, ModelFile &file, const onnx::SparseTensorProto &proto) {
  return namingErrors(proto.values().name(), [&] { return readSparse(context, file, proto); });
}

} // namespace corbel::importer
