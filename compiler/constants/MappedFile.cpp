// The files in which constants lie.

#include "compiler/constants/MappedFile.h"

#include <sys/mman.h>

namespace corbel {

/// A smaller file is not worth faulting in again.
constexpr size_t largeFileBytes = size_t(256) << 20;

static std::vector<std::weak_ptr<llvm::MemoryBuffer>> &largeFiles() {
  static std::vector<std::weak_ptr<llvm::MemoryBuffer>> files;
  return files;
}

llvm::ErrorOr<MappedFile> mapConstants(const llvm::Twine &path) {
  auto buffer =
      llvm::MemoryBuffer::getFile(path, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (!buffer)
    return buffer.getError();
  std::shared_ptr<llvm::MemoryBuffer> file = std::move(*buffer);
  if (file->getBufferSize() >= largeFileBytes &&
      file->getBufferKind() == llvm::MemoryBuffer::MemoryBuffer_MMap)
    largeFiles().push_back(file);
  return file;
}

void releaseMappedPages() {
  for (const auto &known : largeFiles())
    // LLVM's `dontNeedIfMmap` may come to posix_madvise, which does nothing on Linux.
    if (std::shared_ptr<llvm::MemoryBuffer> file = known.lock())
      madvise(const_cast<char *>(file->getBufferStart()), file->getBufferSize(), MADV_DONTNEED);
}

} // namespace corbel
