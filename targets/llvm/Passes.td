// The passes that all targets of LLVM's share.

include "mlir/Pass/PassBase.td"

def ConvertToLLVM : Pass<"convert-kernels-to-llvm", "::mlir::ModuleOp"> {
  let summary = "Converts the remaining upstream dialects to LLVM's";
  let options = [Option<"indexBits", "index-bits", "unsigned", "64", "The width of an index">];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect", "::mlir::cf::ControlFlowDialect"];
}
