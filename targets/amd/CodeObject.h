// Links kernels that were compiled apart into one code object.

#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

namespace corbel::amd {

/// Each object has a metadata note that lists its own kernels. The result has one that lists them
/// all, as if they had been compiled together, so that a loader need not merge notes.
llvm::Expected<std::string> linkCodeObject(llvm::ArrayRef<std::string> objects);

} // namespace corbel::amd
