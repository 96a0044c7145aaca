# Finds LLVM and MLIR, and defines how the libraries built on them are made.

find_package(LLVM 22.1 REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/llvm)
find_program(CORBEL_TABLEGEN mlir-tblgen REQUIRED HINTS ${LLVM_TOOLS_BINARY_DIR})

option(CORBEL_STATIC_DEPENDENCIES "Link LLVM, MLIR, ICU and protobuf into the compiler" OFF)
if(CORBEL_STATIC_DEPENDENCIES)
  set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
  # Debian's exported targets lead back to the shared libraries. lld takes what it needs from
  # archives in any order.
  file(GLOB llvm_libraries ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a)
  # Only link-time optimisation calls Polly, and lld never gets bitcode here.
  list(APPEND llvm_libraries -Wl,--defsym=_Z18getPollyPluginInfov=0)
else()
  find_library(CORBEL_LIBMLIR MLIR REQUIRED HINTS ${LLVM_LIBRARY_DIR})
  set(llvm_libraries ${CORBEL_LIBMLIR} LLVM)
endif()

# Everything that TableGen writes.
add_custom_target(CorbelGenerated)

# The libraries, and the compiler's precompiled header.
add_library(CorbelMLIR STATIC ${PROJECT_SOURCE_DIR}/tools/cmake/Precompiled.cpp)
target_include_directories(CorbelMLIR SYSTEM PUBLIC ${LLVM_INCLUDE_DIRS})
target_link_libraries(CorbelMLIR PUBLIC ${llvm_libraries})
target_precompile_headers(CorbelMLIR PRIVATE ${PROJECT_SOURCE_DIR}/tools/cmake/Precompiled.h)
add_dependencies(CorbelMLIR CorbelGenerated)

# corbel_tablegen(NAME SOURCE.td OUTPUT "FLAGS" [OUTPUT "FLAGS"]...)
function(corbel_tablegen name source)
  set(outputs)
  while(ARGN)
    list(POP_FRONT ARGN output flags)
    separate_arguments(flags)
    set(output ${CMAKE_CURRENT_BINARY_DIR}/${output})
    cmake_path(GET output PARENT_PATH folder)
    file(MAKE_DIRECTORY ${folder})
    add_custom_command(
      OUTPUT ${output}
      COMMAND ${CORBEL_TABLEGEN} ${flags} -I${PROJECT_SOURCE_DIR} -I${LLVM_INCLUDE_DIR}
              --write-if-changed -d ${output}.d -o ${output} ${CMAKE_CURRENT_SOURCE_DIR}/${source}
      DEPENDS ${source}
      DEPFILE ${output}.d)
    list(APPEND outputs ${output})
  endwhile()
  add_custom_target(${name} DEPENDS ${outputs})
  add_dependencies(CorbelGenerated ${name})
endfunction()

# Lets a target's sources use MLIR and the generated headers.
function(corbel_use_mlir target)
  target_link_libraries(${target} PUBLIC CorbelMLIR)
  corbel_share_headers(CorbelMLIR ${target})
endfunction()

# corbel_library(NAME SOURCES... [LINK LIBRARIES...])
function(corbel_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" LINK)
  add_library(${name} STATIC ${arg_UNPARSED_ARGUMENTS})
  corbel_use_mlir(${name})
  target_link_libraries(${name} PUBLIC ${arg_LINK})
endfunction()

# corbel_executable(NAME SOURCES... [LINK LIBRARIES...])
function(corbel_executable name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" LINK)
  add_executable(${name} ${arg_UNPARSED_ARGUMENTS})
  corbel_use_mlir(${name})
  target_link_libraries(${name} PRIVATE ${arg_LINK})
endfunction()
