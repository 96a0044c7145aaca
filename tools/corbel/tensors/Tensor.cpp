// A tensor in memory, and the choice of a file format for it.

#include "tools/corbel/tensors/Tensor.h"

#include "runtime/platform/AtomicFile.h"
#include "runtime/support/ElementType.h"
#include "tools/corbel/tensors/Formats.h"

namespace corbel::cli {

Tensor::Tensor(corbel_type type, std::vector<int64_t> shape)
    : type(type), dims(std::move(shape)), size(sizeOf(type, dims)),
      storage(platform::Mapping::allocate(size)) {}

size_t Tensor::sizeOf(corbel_type type, std::span<const int64_t> dims) {
  if (std::optional<uint64_t> bytes = runtime::tensorBytes(type, dims))
    return *bytes;
  throw runtime::Error(CORBEL_ERROR_TENSOR, runtime::formatTensorType(type, dims),
                       " is not a possible shape");
}

static std::vector<FileEntry> parse(std::string_view path, std::string_view content) {
  if (content.empty())
    throw badFile("the file is empty");
  if (content.starts_with("version https://git-lfs"))
    throw badFile("it is a Git LFS pointer, not the tensor; run `git lfs pull`");
  if (content.starts_with(zipMagic))
    return parseNpz(content);

  std::vector<FileEntry> entries;
  bool isNumPy = content.starts_with(npyMagic) || path.ends_with(".npy") || path.ends_with(".npz");
  entries.push_back({"", isNumPy ? parseNpy(content) : parseTensorProto(content)});
  return entries;
}

std::vector<FileEntry> readTensorFile(const std::string &path) {
  platform::Mapping file = platform::Mapping::openFile(path);
  try {
    return parse(path, {reinterpret_cast<const char *>(file.bytes().data()), file.bytes().size()});
  } catch (const runtime::Error &error) {
    throw runtime::Error(error.status, runtime::printable(path), ": ", error.what());
  }
}

std::string writeTensorFile(const std::string &stem, std::string_view name,
                            const corbel_tensor &tensor) {
  std::optional<std::string> npy = npyHeader(tensor);
  std::string path = stem + (npy ? ".npy" : ".pb");
  std::string header = npy ? *npy : tensorProtoHeader(name, tensor);
  platform::AtomicFile file(path);
  file.append(std::as_bytes(std::span(header)));
  file.append({static_cast<const std::byte *>(tensor.data), tensor.bytes});
  file.commit();
  return path;
}

} // namespace corbel::cli
