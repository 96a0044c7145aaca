// A place for the files of a tool that cannot work in memory.

#include "targets/llvm/TemporaryFolder.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace llvm;

namespace corbel {

TemporaryFolder::~TemporaryFolder() {
  if (!folder.empty())
    std::ignore = sys::fs::remove_directories(folder);
}

Error TemporaryFolder::create() {
  SmallString<128> made;
  if (std::error_code error = sys::fs::createUniqueDirectory("corbel", made))
    return createStringError("cannot make a temporary folder (" + error.message() +
                             "); set TMPDIR");
  folder = made;
  return Error::success();
}

Error TemporaryFolder::write(StringRef name, StringRef bytes) const {
  return writeFile(path(name), bytes);
}

Expected<std::string> TemporaryFolder::read(StringRef name) const {
  auto file = MemoryBuffer::getFile(path(name));
  if (!file)
    return createFileError(path(name), file.getError());
  return (*file)->getBuffer().str();
}

Error writeFile(StringRef path, StringRef bytes) {
  return writeToOutput(path, [&](raw_ostream &os) {
    os << bytes;
    return Error::success();
  });
}

} // namespace corbel
