// A safetensors file is the length of a JSON header, that header, and the data to which it points.

#include "compiler/import/decoder/Checkpoint.h"

#include "compiler/import/Error.h"

#include "llvm/Support/Endian.h"

#include <set>

using namespace llvm;
namespace fs = std::filesystem;

namespace corbel::importer {

constexpr const char *singleName = "model.safetensors", *indexName = "model.safetensors.index.json";
/// The format's own limit.
constexpr uint64_t maxHeaderBytes = 100'000'000;

bool Checkpoint::isIn(const fs::path &folder) {
  std::error_code ignored;
  return fs::exists(folder / singleName, ignored) || fs::exists(folder / indexName, ignored);
}

Checkpoint::Checkpoint(const fs::path &folder) {
  check(isIn(folder),
        "the folder has no {0}, and no {1} for shards; weights in another format can be saved as "
        "that with "
        "transformers' `save_pretrained`",
        singleName, indexName);
  if (std::error_code ignored; fs::exists(folder / singleName, ignored)) {
    addFile(folder / singleName);
    return;
  }
  std::optional<Config> index = Config::read(folder / indexName);
  std::optional<Config> map = index ? index->section("weight_map") : std::nullopt;
  if (!map)
    fail("{0} lacks \"weight_map\"", indexName);
  std::set<std::string> shards;
  for (StringRef tensor : map->keys())
    shards.emplace(map->text(tensor));
  for (const std::string &shard : shards) {
    check(fs::path(shard).filename() == shard, "{0} names {1}, which is not in the folder",
          indexName, quote(shard));
    addFile(folder / shard);
  }
}

void Checkpoint::addFile(const fs::path &path) {
  std::string name = printable(path.filename().string());
  MappedFile file = mapPart(path);
  StringRef bytes = file->getBuffer();
  uint64_t length = bytes.size() < 8 ? UINT64_MAX : support::endian::read64le(bytes.data());
  check(length <= maxHeaderBytes && length + 8 <= bytes.size(),
        "{0} is truncated, or is not a safetensors file", name);
  Config header(bytes.substr(8, length), name);
  StringRef data = bytes.substr(8 + length);
  for (StringRef tensor : header.keys()) {
    std::optional<Config> description = header.section(tensor);
    if (!description || tensor == "__metadata__")
      continue;
    std::vector<int64_t> range = description->numbers("data_offsets");
    check(range.size() == 2 && range[0] <= range[1], "{0} is damaged: {1} has no place", name,
          quote(tensor));
    check(uint64_t(range[1]) <= data.size(), "{0} is truncated; download it again", name);
    entries.try_emplace(tensor, Entry{*description, data.slice(range[0], range[1]), file});
  }
}

Tensor Checkpoint::get(Builder &builder, StringRef name, IntegersRef shape) const {
  check(has(name), "the checkpoint has no tensor {0}", quote(name));
  const auto &[description, data, file] = entries.at(name);
  std::vector<int64_t> stored = description.numbers("shape");
  check(IntegersRef(stored) == shape, "tensor {0} is [{1}], and by config.json should be [{2}]",
        quote(name), runtime::join(stored), runtime::join(shape));
  StringRef typeName = description.text("dtype");
  auto element = StringSwitch<mlir::Type>(typeName)
                     .Case("F32", builder.getF32Type())
                     .Case("F16", builder.getF16Type())
                     .Case("BF16", builder.getBF16Type())
                     .Default({});
  check(bool(element), "tensor {0} is {1}, and not F32, F16 or BF16", quote(name),
        printable(typeName));
  auto type = graph::TensorType::get(Shape(shape.begin(), shape.end()), element);
  check(type.getNumBytes() == int64_t(data.size()), "tensor {0} is damaged: it has {1} bytes",
        quote(name), data.size());
  return builder.constant({type, {data.data(), data.size()}, file});
}

} // namespace corbel::importer
