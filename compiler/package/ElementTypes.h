// MLIR's element types as the artifact's.

#pragma once

#include "runtime/artifact/Format.h"

#include "mlir/IR/Types.h"

namespace corbel {

artifact::ElementType artifactType(mlir::Type type);

} // namespace corbel
