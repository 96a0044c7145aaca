corbel_library(CorbelOpenCLTarget Expressions.cpp KernelPrinter.cpp OpenCLTarget.cpp LINK CorbelGPU)
