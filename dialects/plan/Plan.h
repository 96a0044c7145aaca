// The plan dialect. PlanOps.td describes it.

#pragma once

#include "dialects/graph/Graph.h"

#include "mlir/IR/SymbolTable.h"

#include "dialects/plan/PlanDialect.h.inc"

#define GET_TYPEDEF_CLASSES
#include "dialects/plan/PlanTypes.h.inc"
#define GET_OP_CLASSES
#include "dialects/plan/PlanOps.h.inc"

namespace corbel::plan {

inline graph::TensorType tensorIn(mlir::Value buffer) {
  return llvm::cast<BufferType>(buffer.getType()).getTensor();
}

} // namespace corbel::plan
