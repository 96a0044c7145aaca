// Opens an ONNX file, and finds the data of its tensors.

#include "compiler/import/ModelFile.h"

#include "compiler/constants/MappedFile.h"
#include "compiler/import/Error.h"
#include "compiler/import/Limits.h"
#include "compiler/import/WireFormat.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <filesystem>

using namespace llvm;
namespace fs = std::filesystem;

namespace corbel::importer {
namespace {

constexpr StringLiteral lfsPointer = "version https://git-lfs";

/// Refuses what people often have in place of a model.
void checkIsNotImpostor(StringRef bytes) {
  check(!bytes.empty(), "the file is empty");
  check(!bytes.starts_with(lfsPointer),
        "this is a Git LFS pointer, not the model; run `git lfs pull`");
  StringRef text = bytes.take_front(256);
  text.consume_front("\xEF\xBB\xBF");
  text = text.ltrim();
  check(!text.starts_with_insensitive("<!doctype") && !text.starts_with_insensitive("<html"),
        "this is an HTML page, not a model; download the file itself, not the page about it");
  check(!bytes.starts_with("PK\3\4"), "this is a zip archive, such as a PyTorch checkpoint, not an "
                                      "ONNX model; unpack it, or export it with torch.onnx.export");
  check(!bytes.starts_with("\x80\x02"),
        "this is a pickle, such as a PyTorch checkpoint; export it with torch.onnx.export");
  check(!bytes.starts_with("\x1F\x8B"), "this is a gzip archive; unpack it first");
  check(!bytes.substr(1).starts_with("CORBEL"),
        "this is an artifact that is compiled already, not an ONNX model");
  check(!bytes.starts_with("GGUF"), "this is a GGUF file, not an ONNX model");
  check(!bytes.substr(4).starts_with("TFL3"), "this is a TensorFlow Lite model, not an ONNX model");
  check(!bytes.substr(4).starts_with("ORTM"),
        "this is in ONNX Runtime's own format; use the .onnx file that it was made from");
  check(!bytes.substr(5).starts_with(StringRef("\0\0\0{\"", 5)),
        "this is a safetensors file, which has weights but no graph; export the model to ONNX, or "
        "for a language model name its folder");
}

std::shared_ptr<const MemoryBuffer> mapFile(const std::string &path, const std::string &role) {
  // A device could be read for ever.
  sys::fs::file_type type = sys::fs::get_file_type(path);
  check(type != sys::fs::file_type::character_file && type != sys::fs::file_type::block_file,
        "cannot read {0}: it is a device", role);
  auto buffer = mapConstants(path);
  if (!buffer)
    fail("cannot read {0}: {1}", role, buffer.getError().message());
  return std::move(*buffer);
}

bool isInside(const fs::path &file, const fs::path &folder) {
  return !folder.empty() && std::ranges::mismatch(folder, file).in1 == folder.end();
}

/// Parses a model or a function, and leaves its weights in the file.
template <typename Proto> void parse(const MemoryBuffer &file, Proto &proto) {
  checkIsNotImpostor(file.getBuffer());
  std::string skeleton = std::is_same_v<Proto, onnx::FunctionProto>
                             ? functionWithoutWeights(file.getBuffer())
                             : modelWithoutWeights(file.getBuffer());
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t *>(skeleton.data()),
                                                int(skeleton.size()));
  // A subgraph is three messages deep, and its types take a few more.
  stream.SetRecursionLimit(4 * maxNesting);
  check(proto.ParseFromCodedStream(&stream), "the file is damaged, or is not an ONNX model");
}

std::vector<onnx::FunctionProto> parseFunctions(const MemoryBuffer &file) {
  StringRef text = file.getBuffer().take_front(256).ltrim();
  check(!text.starts_with("<") || !(text.contains("opset_import") || text.contains("domain")),
        "this is ONNX's text syntax; convert it with onnx.parser and onnx.save");
  // A function starts with its name, and a model with a number.
  if (file.getBuffer().starts_with("\x0A")) {
    std::vector<onnx::FunctionProto> single(1);
    parse(file, single.front());
    return single;
  }
  onnx::ModelProto model;
  parse(file, model);
  check(model.functions_size() > 0, "it holds no functions");
  std::vector<onnx::FunctionProto> functions(model.functions().begin(), model.functions().end());
  // Of two imports of one domain the later counts, so the model's are a fallback.
  for (onnx::FunctionProto &function : functions) {
    auto imports = model.opset_import();
    imports.MergeFrom(function.opset_import());
    function.mutable_opset_import()->Swap(&imports);
  }
  return functions;
}

} // namespace

ModelFile::ModelFile(StringRef path) : path(path), files{mapFile(this->path, "the file")} {
  parse(*files.front(), proto);
  check(proto.has_graph(), "the file has no graph: it is truncated, or is not an ONNX model");
  check(proto.opset_import_size() > 0, "the file names no opset: it is probably truncated");
}

void ModelFile::readFunctions(StringRef functionsPath) {
  try {
    files.push_back(mapFile(functionsPath.str(), "the file"));
    append_range(functions, parseFunctions(*files.back()));
  } catch (const ImportError &error) {
    fail("--functions {0}: {1}", printable(functionsPath), error.what());
  }
}

std::optional<ModelFile::Bytes> ModelFile::findData(const onnx::TensorProto &tensor,
                                                    uint64_t size) {
  if (tensor.data_location() == onnx::TensorProto::EXTERNAL)
    return findExternalData(tensor, size);
  if (!tensor.has_raw_data())
    return std::nullopt;
  ArrayRef<char> weights = findWeights(tensor.raw_data());
  return Bytes{weights, *find_if(files, [&](const Mapping &file) {
                 return std::less_equal()(file->getBufferStart(), weights.begin()) &&
                        std::less_equal()(weights.end(), file->getBufferEnd());
               })};
}

ModelFile::Bytes ModelFile::findExternalData(const onnx::TensorProto &tensor, uint64_t size) {
  StringRef location;
  uint64_t offset = 0, length = 0;
  for (const onnx::StringStringEntryProto &entry : tensor.external_data()) {
    StringRef key = entry.key(), value = entry.value();
    if (key == "location")
      location = value;
    else if (key == "offset" || key == "length")
      check(!value.trim().getAsInteger(10, key == "offset" ? offset : length),
            "the {0} of its external data, {1}, is not a number of bytes", key, quote(value));
  }
  Mapping &mapping = externalFiles[location];
  if (!mapping)
    mapping = mapFile(resolve(location), "the external data " + quote(location));
  StringRef bytes = mapping->getBuffer();
  check(!bytes.starts_with(lfsPointer), "{0} is a Git LFS pointer; run `git lfs pull`",
        quote(location));
  length = length ? length : size;
  check(offset <= bytes.size() && length <= bytes.size() - offset,
        "{0} is too short: it has {1} bytes, and the tensor takes {2} from offset {3}",
        quote(location), bytes.size(), length, offset);
  return {{bytes.data() + offset, length}, mapping};
}

std::string ModelFile::resolve(StringRef location) const {
  check(!location.empty() && !location.contains('\0'), "its external data has no valid location");
  // A model saved on Windows may name a subfolder with a backslash.
  fs::path relative = sys::path::convert_to_slash(location, sys::path::Style::windows);
  check(!relative.has_root_path() && !is_contained(relative, ".."),
        "its external data {0} is outside the model's folder", quote(location));

  // Where the model is a symbolic link, as in the Hugging Face cache, it has two folders.
  std::error_code error;
  std::array folders{fs::canonical(fs::absolute(path, error).parent_path(), error),
                     fs::canonical(path, error).parent_path()};
  for (const fs::path &folder : folders) {
    fs::path target = fs::canonical(folder / relative, error);
    if (error || folder.empty())
      continue;
    check(isInside(target, folders[0]) || isInside(target, folders[1]),
          "its external data {0} is a link that leads outside the model's folder; copy it there",
          quote(location));
    check(fs::is_regular_file(target, error), "its external data {0} is not a file",
          quote(location));
    return target;
  }
  fail("its external data {0} is missing; it belongs in the model's folder", quote(location));
}

} // namespace corbel::importer
