// The target-neutral passes, in the order in which Pipeline.cpp runs them.

include "mlir/Pass/PassBase.td"

//===----------------------------------------------------------------------===//
// Simplify
//===----------------------------------------------------------------------===//

//===----------------------------------------------------------------------===//
// Lay out
//===----------------------------------------------------------------------===//

def SinkViews : Pass<"sink-views", "::mlir::func::FuncOp"> {
  let summary = "Moves views past the operations that read them, until they cancel";
}
