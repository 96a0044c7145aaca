// The files that hold a model's inputs and outputs: NumPy's .npy and .npz, and ONNX's .pb.

#include "tools/corbel/tensors/Files.h"

#include "runtime/platform/AtomicFile.h"
#include "tools/corbel/tensors/WireFormat.h"

namespace corbel::cli {

Value Value::of(Tensor tensor) {
  Value value;
  value.tensors.push_back(std::move(tensor));
  return value;
}

InputFile::InputFile(std::string filePath)
    : path(std::move(filePath)), mapping(platform::Mapping::openFile(path)) {}

std::string_view InputFile::content() const {
  return {reinterpret_cast<const char *>(mapping.bytes().data()), mapping.bytes().size()};
}

template <typename Parse> auto InputFile::withPathInErrors(Parse parse) const {
  try {
    return parse();
  } catch (const runtime::Error &error) {
    throw runtime::Error(error.status, runtime::printable(path), ": ", error.what());
  }
}

bool InputFile::isArchive() const { return content().starts_with(zipMagic); }

std::vector<ArchiveEntry> InputFile::entries() const {
  return withPathInErrors([&] { return parseNpz(content()); });
}

Value InputFile::value(ValueType type) const {
  return withPathInErrors([&] {
    bool isNumPy =
        content().starts_with(npyMagic) || path.ends_with(".npy") || path.ends_with(".npz");
    if (content().empty() && (isNumPy || !(type.isSequence || type.isOptional)))
      throw badFile("the file is empty");
    if (content().starts_with("version https://git-lfs"))
      throw badFile("it is a Git LFS pointer, not the tensor; run `git lfs pull`");
    return isNumPy ? Value::of(parseNpy(content())) : parseValueProto(content(), type);
  });
}

std::string writeValueFile(const std::string &stem, std::string_view name, ValueType type,
                           const ValueView &tensors) {
  std::optional<std::string> npy;
  if (!type.isSequence && !type.isOptional)
    npy = npyHeader(tensors->front());
  std::string path = stem + (npy ? ".npy" : ".pb");
  platform::AtomicFile file(path);
  if (npy) {
    file.append(std::as_bytes(std::span(*npy)));
    file.append({static_cast<const std::byte *>(tensors->front().data), tensors->front().bytes});
  } else {
    wire::Message message = valueProto(name, type, tensors);
    for (const auto &[own, borrowed] : message.parts) {
      file.append(std::as_bytes(std::span(own)));
      file.append(std::as_bytes(std::span(borrowed)));
    }
  }
  file.commit();
  return path;
}

} // namespace corbel::cli
