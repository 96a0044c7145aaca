corbel_tablegen(CorbelGPUGenerated Passes.td Passes.h.inc "-gen-pass-decls -name GPU")

corbel_library(CorbelGPU CostModel.cpp DistributeToThreads.cpp LINK CorbelCompiler)
