// The simplify phase: from what the importer wrote to the form that every target starts from.

#pragma once

#include "mlir/Pass/PassManager.h"

namespace corbel {

/// Adds the phase's passes to a pipeline on the module.
void addSimplifyPasses(mlir::OpPassManager &passes);

} // namespace corbel
