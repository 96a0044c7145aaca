corbel_tablegen(CorbelLLVMGenerated Passes.td Passes.h.inc "-gen-pass-decls -name LLVM")

find_library(CORBEL_LLD_ELF lldELF REQUIRED HINTS ${LLVM_LIBRARY_DIR})
find_library(CORBEL_LLD_COMMON lldCommon REQUIRED HINTS ${LLVM_LIBRARY_DIR})
find_library(CORBEL_ZLIB z REQUIRED)
find_library(CORBEL_ZSTD zstd REQUIRED)

corbel_library(CorbelLLVMTarget ConvertToLLVM.cpp Integers.cpp MachineCode.cpp TemporaryFolder.cpp
  LINK CorbelCompiler ${CORBEL_LLD_ELF} ${CORBEL_LLD_COMMON} ${CORBEL_ZLIB} ${CORBEL_ZSTD})
