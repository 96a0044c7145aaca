// Runs the CUDA Toolkit's assembler, if this machine has it.

#pragma once

#include "llvm/Support/Error.h"

namespace corbel::nvidia {

/// The cubin of `ptx` for the chip `sm_NN`. `program` is as for --ptxas. If it is left open, then
/// with no ptxas the result is empty, and so it is, after a warning, if ptxas fails.
llvm::Expected<std::string> assembleCubin(llvm::StringRef ptx, llvm::StringRef chip,
                                          llvm::StringRef program);

} // namespace corbel::nvidia
