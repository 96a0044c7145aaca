// Norms that are computed in the layout of the tensor behind a view.

#pragma once

#include "dialects/graph/Graph.h"

namespace corbel {

/// Given that `op` reads `view`, builds what it computes in the shape of the view's source. Null
/// unless a row of the norm is, in the source, some whole axes and a group of neighbouring
/// channels.
mlir::Value normalizeSource(mlir::OpBuilder &builder, graph::NormalizeOp op, graph::ViewOp view);

} // namespace corbel
