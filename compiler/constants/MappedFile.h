// The files in which constants lie.

#pragma once

#include "llvm/Support/ErrorOr.h"
#include "llvm/Support/MemoryBuffer.h"

namespace corbel {

using MappedFile = std::shared_ptr<const llvm::MemoryBuffer>;

llvm::ErrorOr<MappedFile> mapConstants(const llvm::Twine &path);

/// Lets the system take back what has been read of all large such files, so that a model need not
/// fit in memory. They stay readable.
void releaseMappedPages();

} // namespace corbel
