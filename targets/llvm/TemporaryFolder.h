// A place for the files of a tool that cannot work in memory.

#pragma once

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/Error.h"

namespace corbel {

/// It is removed, with its contents, when this is destroyed.
class TemporaryFolder {
public:
  TemporaryFolder() = default;
  TemporaryFolder(const TemporaryFolder &) = delete;
  TemporaryFolder &operator=(const TemporaryFolder &) = delete;
  ~TemporaryFolder();

  llvm::Error create();
  std::string path(llvm::StringRef name) const { return (folder + "/" + name).str(); }
  llvm::Error write(llvm::StringRef name, llvm::StringRef bytes) const;
  llvm::Expected<std::string> read(llvm::StringRef name) const;

private:
  llvm::SmallString<128> folder;
};

llvm::Error writeFile(llvm::StringRef path, llvm::StringRef bytes);

} // namespace corbel
