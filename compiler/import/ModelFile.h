// An ONNX file and its external data, mapped into memory.

#pragma once

#include "compiler/import/onnx-ml.pb.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/MemoryBuffer.h"

namespace corbel::importer {

class ModelFile {
public:
  /// Bytes in a mapped file, which stays mapped as long as `owner` lives.
  struct Bytes {
    llvm::ArrayRef<char> data;
    std::shared_ptr<const void> owner;
  };

  /// Fails on a file that is not a model, saying what it is instead if it can tell.
  explicit ModelFile(llvm::StringRef path);

  const onnx::ModelProto &model() const { return proto; }
  onnx::ModelProto &model() { return proto; }

  /// Reads a file that holds one function, or a model that has some.
  void readFunctions(llvm::StringRef functionsPath);
  llvm::ArrayRef<onnx::FunctionProto> givenFunctions() const { return functions; }

  /// The raw or external data of a tensor, unread; nothing if it is in the typed fields.
  /// `size` is what its type and shape call for.
  std::optional<Bytes> findData(const onnx::TensorProto &tensor, uint64_t size);

  /// What its sparse tensors have taken so far, once they were made dense.
  int64_t expandedBytes = 0;

private:
  using Mapping = std::shared_ptr<const llvm::MemoryBuffer>;

  Bytes findExternalData(const onnx::TensorProto &tensor, uint64_t size);
  std::string resolve(llvm::StringRef location) const;

  std::string path;
  /// The model, and then the files of functions.
  std::vector<Mapping> files;
  llvm::StringMap<Mapping> externalFiles;
  onnx::ModelProto proto;
  std::vector<onnx::FunctionProto> functions;
};

} // namespace corbel::importer
