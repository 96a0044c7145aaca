// The CPU target's passes, in order.

include "mlir/Pass/PassBase.td"

def UnrollTiles : Pass<"cpu-unroll-tiles", "::mlir::func::FuncOp"> {
  let summary = "Splits tiles into vectors of register width";
  let description = [{
    A dot becomes multiply-adds of a broadcast scalar with a vector, or of four broadcast bytes with
    a vector of such groups. A load that is contiguous down the rows becomes vector loads and shuffles.
  }];
  let options = [
    Option<"lanes", "lanes", "int64_t", "8", "Elements in a vector">,
    Option<"registerLanes", "register-lanes", "int64_t", "8", "Those that an instruction can take">,
    Option<"hasVNNI", "vnni", "bool", "false", "Multiply bytes with vpdpbusd">
  ];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
}

def LowerAccesses : Pass<"cpu-lower-accesses", "::mlir::ModuleOp"> {
  let summary = "Gives kernels the runtime's calling convention, and lowers tile operations";
  let description = [{
    The body is wrapped in a loop over work items. Expressions become integer arithmetic, and each
    access the cheapest form that its expressions allow.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
}
