corbel_tablegen(CorbelCPUGenerated Passes.td Passes.h.inc "-gen-pass-decls -name CPU")

corbel_library(CorbelCPU
  CPUTarget.cpp
  CostModel.cpp
  LowerAccesses.cpp
  Machine.cpp
  NarrowProducts.cpp
  UnrollTiles.cpp
  library/Interface.cpp
  library/PlanCode.cpp
  library/StaticLibrary.cpp
  LINK CorbelLLVMTarget CorbelStatic)
