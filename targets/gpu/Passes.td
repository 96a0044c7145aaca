// The passes that all GPU targets share.

include "mlir/Pass/PassBase.td"

def DistributeToThreads : Pass<"gpu-distribute-tiles", "::mlir::func::FuncOp"> {
  let summary = "Rewrites a kernel as the program of one thread of a workgroup";
  let description = [{
    The kernel's schedule gives the workgroup's shape, and scratch is its local memory. A dot's
    operands are staged there, by all threads together, with wide accesses and as many steps ahead
    as the schedule has stages. Each thread then multiplies its own rows by its own columns, alone or
    through its wave's matrix instruction. A dot of a single row has nothing to share, so the rows
    of threads split its depth instead. Reductions use shuffles within a wave if the target has
    them; beyond that they go through local memory, as transposed loads do.
  }];
  let options = [Option<"targetName", "target", "std::string", [{"opencl"}], "As for --target">];
  let dependentDialects = ["::mlir::gpu::GPUDialect", "::mlir::LLVM::LLVMDialect"];
}

def LowerAccesses : Pass<"gpu-lower-accesses", "::mlir::ModuleOp"> {
  let summary = "Gives kernels the drivers' calling convention, and lowers tile operations";
  let description = [{
    Expressions become 32-bit arithmetic. An access becomes the widest loads or stores, of up to 16
    bytes, whose alignment its offset proves; one that crosses a mask's edge goes lane by lane. An
    exponential that may be approximate becomes the hardware's.
  }];
  let options = [Option<"targetName", "target", "std::string", "", "As for --target">];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
}
