// Reads a language model into the form that compiler/decoder/Decoder.h describes.

#pragma once

#include "compiler/import/Import.h"

namespace corbel {

struct DecoderOptions {
  /// Zero takes the model's own limit, or 8,192 if that is less.
  int64_t maxLength = 0;
  /// The folder of the tokenizer, if that is not beside the model.
  std::string tokenizer;
  std::function<void(const std::string &)> warn = [](const std::string &) {};
};

/// `path` is a Hugging Face folder, or an ONNX file or a folder with one. The latter need the
/// `cache-attention` pass; see `hasOwnCache`. Errors are as for `importModel`.
llvm::Expected<mlir::OwningOpRef<mlir::ModuleOp>>
importDecoder(mlir::MLIRContext &context, llvm::StringRef path, const DecoderOptions &options,
              const ImportOptions &onnxOptions = {});

/// Whether an imported decoder still takes its cache as ONNX has it.
bool hasOwnCache(mlir::ModuleOp decoder);

/// Whether a model from `importModel` has inputs for a cache, and a tokenizer beside its file.
bool looksLikeDecoder(mlir::ModuleOp model, llvm::StringRef path);

} // namespace corbel
