corbel_tablegen(CorbelCPUGenerated Passes.td Passes.h.inc "-gen-pass-decls -name CPU")

find_library(CORBEL_LLD_ELF lldELF REQUIRED HINTS ${LLVM_LIBRARY_DIR})
find_library(CORBEL_LLD_COMMON lldCommon REQUIRED HINTS ${LLVM_LIBRARY_DIR})

corbel_library(CorbelCPU
  ByteProducts.cpp
  CPUTarget.cpp
  ConvertToLLVM.cpp
  CostModel.cpp
  Integers.cpp
  LowerAccesses.cpp
  Machine.cpp
  MachineCode.cpp
  UnrollTiles.cpp
  LINK CorbelCompiler ${CORBEL_LLD_ELF} ${CORBEL_LLD_COMMON} z zstd)
