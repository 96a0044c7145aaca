// Links kernels that were compiled apart into one code object.

#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

namespace corbel::amd {

/// Each object has a metadata note that lists its own kernels. Older ROCm refuses a code object
/// with several notes, so the result has one, which lists them all.
llvm::Expected<std::string> linkCodeObject(llvm::ArrayRef<std::string> objects);

} // namespace corbel::amd
