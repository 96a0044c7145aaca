// What the passes after fusion know about the calls that it leaves.

#pragma once

#include "mlir/IR/Location.h"

namespace corbel {

/// On a call or a launch: the message for each fault of its kernel, which has one for each gather.
constexpr llvm::StringLiteral faultsAttribute = "faults";

/// The names of the ONNX nodes in a location, each once.
llvm::SmallVector<llvm::StringRef> nodeNames(mlir::Location location);

} // namespace corbel
