corbel_tablegen(CorbelGPUGenerated Passes.td Passes.h.inc "-gen-pass-decls -name GPU")

corbel_library(CorbelGPU
  CostModel.cpp
  Device.cpp
  DistributeToThreads.cpp
  DotCosts.cpp
  Dots.cpp
  Instructions.cpp
  LowerAccesses.cpp
  NativeTarget.cpp
  Reach.cpp
  SharedTile.cpp
  Staging.cpp
  LINK CorbelLLVMTarget)
