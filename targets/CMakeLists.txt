add_subdirectory(amd)
add_subdirectory(cpu)
add_subdirectory(gpu)
add_subdirectory(llvm)
add_subdirectory(npu)
add_subdirectory(nvidia)
add_subdirectory(opencl)

corbel_library(CorbelTargets Targets.cpp LINK CorbelAMD CorbelCPU CorbelNPUTarget CorbelNVIDIA CorbelOpenCLTarget)
