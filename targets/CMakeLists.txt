add_subdirectory(cpu)

corbel_library(CorbelTargets Targets.cpp LINK CorbelCPU)
