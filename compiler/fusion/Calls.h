// What the passes after fusion know about the calls that it leaves.

#pragma once

#include "mlir/IR/Location.h"

namespace corbel {

/// On a call or a launch: the message for each fault of its kernel, which has one for each gather.
constexpr llvm::StringLiteral faultsAttribute = "faults";

/// The names of the ONNX nodes in a location, each once.
llvm::SmallVector<llvm::StringRef> nodeNames(mlir::Location location);
/// For a message, as in `node "a, b"`.
std::string nodeLabel(mlir::Location location);

/// On a kernel that indexes in 32 bits: numbers that must fit, beside its sizes and its buffers'.
constexpr llvm::StringLiteral reachAttribute = "tile.reach";

/// On a tiled kernel: the bytes that it must read and write, each counted once.
constexpr llvm::StringLiteral trafficAttribute = "tile.traffic";

} // namespace corbel
