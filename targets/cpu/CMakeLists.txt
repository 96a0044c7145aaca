corbel_tablegen(CorbelCPUGenerated Passes.td Passes.h.inc "-gen-pass-decls -name CPU")

corbel_library(CorbelCPU
  CPUTarget.cpp
  CostModel.cpp
  LowerAccesses.cpp
  Machine.cpp
  NarrowProducts.cpp
  UnrollTiles.cpp
  LINK CorbelLLVMTarget)
