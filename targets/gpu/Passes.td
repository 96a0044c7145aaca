// The passes that all GPU targets share.

include "mlir/Pass/PassBase.td"

def DistributeToThreads : Pass<"gpu-distribute-tiles", "::mlir::func::FuncOp"> {
  let summary = "Rewrites a kernel as the program of one thread of a workgroup";
  let description = [{
    The kernel's schedule gives the workgroup's shape, and scratch is its local memory. A dot's
    operands are staged there, by all threads together and with wide accesses, and each thread then
    multiplies its own rows by its own columns in registers. A dot of a single row has nothing to
    share, so the rows of threads split its depth instead. Reductions and transposed loads also go
    through local memory.
  }];
  let options = [Option<"vectorWidth", "vector-width", "int64_t", "4", "Elements in a vector">];
  let dependentDialects = ["::mlir::gpu::GPUDialect"];
}
