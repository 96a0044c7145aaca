// The tensors of a folder's safetensors files, mapped into memory and not read.

#pragma once

#include "compiler/import/Builder.h"
#include "compiler/import/decoder/Config.h"

namespace corbel::importer {

class Checkpoint {
public:
  static bool isIn(const std::filesystem::path &folder);
  explicit Checkpoint(const std::filesystem::path &folder);

  bool has(llvm::StringRef name) const { return entries.contains(name); }
  /// A constant of floats, in the type that is stored. Fails unless it has that shape.
  Tensor get(Builder &builder, llvm::StringRef name, IntegersRef shape) const;

private:
  void addFile(const std::filesystem::path &path);

  struct Entry {
    Config description;
    llvm::StringRef data;
    MappedFile file;
  };
  llvm::StringMap<Entry> entries;
};

} // namespace corbel::importer
