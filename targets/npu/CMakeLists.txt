corbel_library(CorbelNPUTarget
  Arithmetic.cpp
  Assembler.cpp
  CostModel.cpp
  Lowering.cpp
  NPUTarget.cpp
  Synchronize.cpp
  TileProduct.cpp
  Transfers.cpp
  VectorUnit.cpp
  LINK CorbelCompiler CorbelNPUFile)
