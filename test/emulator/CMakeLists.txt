find_package(Boost REQUIRED CONFIG COMPONENTS context)

# The stand-in libraries have a folder of their own, so that nothing finds them by accident.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/emulator)

# The sanitizers do not follow its fibers.
add_compile_options(-fno-sanitize=all)

add_library(CorbelEmulator SHARED
  api/Device.cpp
  api/Image.cpp
  api/Process.cpp
  api/Status.cpp
  api/Streams.cpp
  engine/AMD.cpp
  engine/Chip.cpp
  engine/Formats.cpp
  engine/GlobalMemory.cpp
  engine/HostCode.cpp
  engine/Kernel.cpp
  engine/Matrix.cpp
  engine/NVIDIA.cpp
  engine/SharedMemory.cpp
  engine/Traffic.cpp
  engine/Translate.cpp
  engine/Workgroup.cpp)
# LLVM without MLIR, which would slow the start of every test's process.
target_include_directories(CorbelEmulator SYSTEM PUBLIC ${LLVM_INCLUDE_DIRS})
target_link_libraries(CorbelEmulator PUBLIC LLVM PRIVATE Boost::context)
target_precompile_headers(CorbelEmulator PRIVATE
  ${CORBEL_STANDARD_HEADERS} <llvm/ADT/APFloat.h> <llvm/IR/IRBuilder.h> <llvm/IR/Module.h>)
# It writes its counters when the process ends, so it must not be unloaded before.
target_link_options(CorbelEmulator PRIVATE LINKER:-z,nodelete,-z,defs,-Bsymbolic-functions)

function(corbel_stand_in target source name version)
  add_library(${target} SHARED ${source})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.${version})
  target_link_libraries(${target} PRIVATE CorbelEmulator)
  target_link_options(${target} PRIVATE LINKER:-z,nodelete,-z,defs)
  corbel_share_headers(CorbelEmulator ${target})
  add_dependencies(emulator ${target})
endfunction()

add_custom_target(emulator)
corbel_stand_in(emulated-cuda api/CUDA.cpp cuda 1)
corbel_stand_in(emulated-nccl api/NCCL.cpp nccl 2)
target_compile_definitions(emulated-nccl PRIVATE VENDOR=NVIDIA)
corbel_stand_in(emulated-rccl api/NCCL.cpp rccl 1)
target_compile_definitions(emulated-rccl PRIVATE VENDOR=AMD)
foreach(generation 5 6 7)
  corbel_stand_in(emulated-hip-${generation} api/HIP.cpp amdhip64 ${generation})
  target_compile_definitions(emulated-hip-${generation} PRIVATE ROCM_GENERATION=${generation})
endforeach()

include(${PROJECT_SOURCE_DIR}/tools/cmake/Python.cmake)
set(cute ${CMAKE_CURRENT_BINARY_DIR}/cute)
add_custom_command(
  OUTPUT ${cute}/installed
  COMMAND ${CORBEL_PYTHON} -m pip install --quiet --disable-pip-version-check --no-deps --no-compile
          --upgrade --target ${cute} -r ${CMAKE_CURRENT_SOURCE_DIR}/cute-requirements.txt
  COMMAND ${CMAKE_COMMAND} -E touch ${cute}/installed
  DEPENDS cute-requirements.txt
  COMMENT "Installing CuTe's headers")
add_custom_target(CuTe DEPENDS ${cute}/installed)

find_package(GTest REQUIRED)
add_executable(emulator-tests EngineTest.cpp LayoutTest.cpp MatrixTest.cpp TrafficTest.cpp)
add_dependencies(emulator-tests CuTe)
target_include_directories(emulator-tests SYSTEM PRIVATE
  ${cute}/cutlass_library/source/include ${cute}/nvidia/cu13/include ${cute}/nvidia/cu13/include/cccl)
# Optimising GoogleTest's templates takes far longer than running the tests.
target_compile_options(emulator-tests PRIVATE -O0)
target_link_libraries(emulator-tests PRIVATE CorbelEmulator GTest::gmock_main)
