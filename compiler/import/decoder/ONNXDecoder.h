// An ONNX model that takes token ids and a cache, built for one sequence with no padding.

#pragma once

#include "compiler/import/Import.h"
#include "compiler/import/Scope.h"

namespace corbel::importer {

class ONNXDecoder {
public:
  /// Whether these are the names of such a model's inputs.
  static bool takes(llvm::ArrayRef<llvm::StringRef> inputs);

  ONNXDecoder(llvm::StringRef path, const ImportOptions &options);

  /// As [tokens, vocabulary]. The caches become further arguments of the function.
  Tensor logitsOf(Tensor tokens);

private:
  ModelFile file;
  std::optional<Library> library;
};

} // namespace corbel::importer
