// Finds and reads the files that come with a language model's weights.

#include "compiler/import/decoder/Companions.h"

#include "compiler/import/Error.h"

using namespace llvm;
namespace fs = std::filesystem;

namespace corbel::importer {

/// Several times the largest tokenizer that is known.
constexpr size_t maxAttachmentBytes = size_t(256) << 20;

static bool has(const fs::path &folder, const char *name) {
  std::error_code ignored;
  return fs::exists(folder / name, ignored);
}

bool hasTokenizer(const fs::path &folder) {
  return has(folder, "tokenizer.json") || (has(folder, "vocab.json") && has(folder, "merges.txt"));
}

fs::path folderOfONNXFile(const fs::path &file) {
  std::error_code ignored;
  fs::path folder = fs::absolute(file, ignored).lexically_normal().parent_path();
  return folder.filename() == "onnx" && !hasTokenizer(folder) ? folder.parent_path() : folder;
}

Companions::Companions(const fs::path &folder, const std::string &tokenizer)
    : tokenizerFolder(tokenizer.empty() ? folder : fs::path(tokenizer)) {
  if (tokenizerFolder.filename() == "tokenizer.json")
    tokenizerFolder = tokenizerFolder.parent_path();
  check(tokenizer.empty() || hasTokenizer(tokenizerFolder),
        "--tokenizer: {0} has no tokenizer.json", printable(tokenizer));
  auto read = [&](const char *name) {
    return Config::read((has(folder, name) ? folder : tokenizerFolder) / name);
  };
  config = read("config.json");
  tokenizerFile = Config::read(tokenizerFolder / "tokenizer.json");
  tokenizerSettings = Config::read(tokenizerFolder / "tokenizer_config.json");
  generation = read("generation_config.json");
  if (std::optional<Config> all = read("genai_config.json"))
    genAI = all->section("model");
}

std::optional<int64_t> Companions::trainedLength() const {
  for (const std::optional<Config> &file : {genAI, config})
    for (const char *key : {"context_length", "max_position_embeddings", "n_positions"})
      if (file && file->find(key))
        return file->size(key);
  return std::nullopt;
}

std::vector<int32_t> Companions::stopTokens() const {
  for (const std::optional<Config> &file : {generation, genAI, config})
    if (file && file->find("eos_token_id")) {
      std::vector<int64_t> ids = file->numbers("eos_token_id");
      return {ids.begin(), ids.end()};
    }
  return endOfTokenizer();
}

/// A special token is its text, or an object with that as "content".
static std::optional<StringRef> textOf(const json::Value &token) {
  const json::Object *object = token.getAsObject();
  return object ? object->getString("content") : token.getAsString();
}

std::vector<int32_t> Companions::endOfTokenizer() const {
  const json::Value *end = tokenizerSettings ? tokenizerSettings->find("eos_token") : nullptr;
  const json::Value *added = tokenizerFile ? tokenizerFile->find("added_tokens") : nullptr;
  if (end && added && added->getAsArray())
    for (const json::Value &token : *added->getAsArray())
      if (token.getAsObject() && textOf(token) == textOf(*end))
        if (std::optional<int64_t> id = token.getAsObject()->getInteger("id"))
          return {int32_t(*id)};
  return {};
}

mlir::DictionaryAttr Companions::readTokenizer(mlir::Builder &b) const {
  SmallVector names = {"tokenizer.json", "tokenizer_config.json", "special_tokens_map.json",
                       "chat_template.jinja", "chat_template.json"};
  if (!has(tokenizerFolder, names.front()))
    names.append({"vocab.json", "merges.txt"});
  mlir::NamedAttrList files;
  for (const char *name : names) {
    if (!has(tokenizerFolder, name))
      continue;
    MappedFile file = mapPart(tokenizerFolder / name);
    check(file->getBufferSize() <= maxAttachmentBytes, "{0} is larger than {1}", name,
          runtime::formatBytes(maxAttachmentBytes));
    files.set(name, b.getStringAttr(file->getBuffer()));
  }
  return files.getDictionary(b.getContext());
}

} // namespace corbel::importer
