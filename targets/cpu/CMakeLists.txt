corbel_tablegen(CorbelCPUGenerated Passes.td Passes.h.inc "-gen-pass-decls -name CPU")

corbel_library(CorbelCPU
  ByteProducts.cpp
  CPUTarget.cpp
  CostModel.cpp
  LowerAccesses.cpp
  Machine.cpp
  UnrollTiles.cpp
  LINK CorbelLLVMTarget)
