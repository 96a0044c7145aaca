// The CPU target's passes, in order.

include "mlir/Pass/PassBase.td"

def UnrollTiles : Pass<"cpu-unroll-tiles", "::mlir::func::FuncOp"> {
  let summary = "Splits tiles into vectors of register width";
  let description = [{
    A dot becomes multiply-adds of a broadcast scalar with a vector, or of a broadcast group of bytes
    or bfloats with a vector of such groups. On AArch64 a row's scalars or groups are loaded four at a
    time, and picked by lane. A load that is contiguous down the rows becomes vector loads and shuffles.
  }];
  let options = [
    Option<"lanes", "lanes", "int64_t", "8", "Elements in a vector">,
    Option<"instructions", "instructions", "std::string", "\"x86-64-v3\"",
           "The target whose instructions may be used">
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
