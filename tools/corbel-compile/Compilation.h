// From the graph to what the command line asks for: an artifact, a library or text.

#pragma once

#include "tools/corbel-compile/Options.h"

namespace corbel {

llvm::Error compile(const CompileOptions &options);

} // namespace corbel
