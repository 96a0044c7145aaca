corbel_library(CorbelNVIDIA Chips.cpp Instructions.cpp NVIDIATarget.cpp Ptxas.cpp LINK CorbelGPU)
