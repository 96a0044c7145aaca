corbel_library(CorbelAMD AMDTarget.cpp Chips.cpp CodeObject.cpp Instructions.cpp LINK CorbelGPU)
