add_subdirectory(cpu)
add_subdirectory(gpu)
add_subdirectory(opencl)

corbel_library(CorbelTargets Targets.cpp LINK CorbelCPU CorbelOpenCLTarget)
