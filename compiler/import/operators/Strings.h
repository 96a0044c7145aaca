// Operators on strings.

#pragma once

#include "compiler/import/Builder.h"

namespace corbel::importer {

/// Numbers as their decimal text.
Tensor formatNumbers(Tensor x);

/// The numbers that strings spell, in a wide type from which a cast gives `type`.
Tensor parseNumbers(Tensor x, mlir::Type type);

} // namespace corbel::importer
