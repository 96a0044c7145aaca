cmake_minimum_required(VERSION 3.25)
project(Corbel VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "An ahead-of-time compiler and runtime for ONNX models")
include(GNUInstallDirs)

option(CORBEL_BUILD_COMPILER "Build the compiler, which needs LLVM and MLIR 22" ON)
option(CORBEL_BUILD_TESTS "Build the tests" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_compile_options(-Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers)

# Every include is spelled from the root, generated headers too.
include_directories(${PROJECT_SOURCE_DIR})
include_directories(SYSTEM ${PROJECT_BINARY_DIR})

include(tools/cmake/Precompile.cmake)
add_subdirectory(runtime)
if(CORBEL_BUILD_COMPILER)
  include(tools/cmake/MLIR.cmake)
  add_subdirectory(dialects)
  add_subdirectory(compiler)
  add_subdirectory(targets)
endif()
add_subdirectory(tools)
if(CORBEL_BUILD_TESTS)
  add_subdirectory(test)
endif()
if(NOT SKBUILD)
  include(tools/cmake/Install.cmake)
endif()
