// The files that come with a language model's weights: its settings and its tokenizer.

#pragma once

#include "compiler/import/decoder/Config.h"

#include "mlir/IR/Builders.h"

namespace corbel::importer {

bool hasTokenizer(const std::filesystem::path &folder);

/// Where an ONNX file's companions are: beside it, or as on the Hub above its folder "onnx".
std::filesystem::path folderOfONNXFile(const std::filesystem::path &file);

class Companions {
public:
  /// `tokenizer` is a folder, or empty.
  Companions(const std::filesystem::path &folder, const std::string &tokenizer);

  /// The length that the model says it was made for.
  std::optional<int64_t> trainedLength() const;
  bool includeTokenizer() const { return hasTokenizer(tokenizerFolder); }
  std::vector<int32_t> stopTokens() const;
  /// The files from which the Python package makes a tokenizer and a chat template, by name.
  mlir::DictionaryAttr readTokenizer(mlir::Builder &b) const;

  std::optional<Config> config;

private:
  std::vector<int32_t> endOfTokenizer() const;

  std::filesystem::path tokenizerFolder;
  /// generation_config.json, and the section "model" of genai_config.json.
  std::optional<Config> generation, genAI;
  /// tokenizer.json and tokenizer_config.json.
  std::optional<Config> tokenizerFile, tokenizerSettings;
};

} // namespace corbel::importer
