// Models that are named as on huggingface.co.

#pragma once

#include "llvm/Support/Error.h"

namespace corbel {

/// Whether it has the form OWNER/NAME, and is unlikely to be a mistyped path.
bool isHubName(llvm::StringRef model);

/// Has `corbel download` fetch the model, and returns its folder.
llvm::Expected<std::string> download(llvm::StringRef name);

} // namespace corbel
