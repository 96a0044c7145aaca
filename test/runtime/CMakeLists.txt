find_package(GTest REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)
find_program(QEMU_X86_64 qemu-x86_64)

# Two builds that export the same names, as any two models do.
foreach(increment 1 100)
  set(kernels test-kernels-${increment})
  add_library(${kernels} MODULE Kernels.c)
  target_compile_definitions(${kernels} PRIVATE INCREMENT=${increment})
  target_compile_options(${kernels} PRIVATE -ffreestanding -fno-stack-protector -fno-sanitize=all)
  target_link_options(${kernels} PRIVATE -nostdlib -fno-sanitize=all LINKER:-z,defs)
  set_target_properties(${kernels} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endforeach()

add_library(CorbelTestFixtures STATIC Fixtures.cpp)
add_dependencies(CorbelTestFixtures test-kernels-1 test-kernels-100)
target_compile_definitions(CorbelTestFixtures PUBLIC
  CORBEL_COMMAND="$<TARGET_FILE:corbel>"
  TEST_KERNELS="$<TARGET_FILE:test-kernels-1>"
  OTHER_TEST_KERNELS="$<TARGET_FILE:test-kernels-100>")
# Optimising GoogleTest's templates takes far longer than running the tests.
target_compile_options(CorbelTestFixtures PUBLIC -O0)
target_link_libraries(CorbelTestFixtures PUBLIC
  CorbelArtifactWriter CorbelStatic GTest::gmock_main nlohmann_json::nlohmann_json ZLIB::ZLIB)
target_precompile_headers(CorbelTestFixtures PRIVATE
  ${CORBEL_STANDARD_HEADERS} <nlohmann/json.hpp> Fixtures.h)

# corbel_runtime_tests(NAME SOURCES... [LINK LIBRARIES...])
function(corbel_runtime_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" LINK)
  add_executable(${name} ${arg_UNPARSED_ARGUMENTS})
  add_dependencies(${name} corbel)
  target_link_libraries(${name} PRIVATE ${arg_LINK} CorbelTestFixtures)
  corbel_share_headers(CorbelTestFixtures ${name})
endfunction()

corbel_runtime_tests(runtime-tests
  ArtifactTest.cpp CPUDriverTest.cpp ExecutorTest.cpp GenerationTest.cpp SessionTest.cpp)

# It replaces malloc, and so do the sanitizers.
if(NOT CMAKE_CXX_FLAGS MATCHES -fsanitize)
  corbel_runtime_tests(allocation-tests AllocationTest.cpp)
endif()

add_library(count-allocations MODULE CountAllocations.c)
target_compile_options(count-allocations PRIVATE -fno-sanitize=all)

corbel_runtime_tests(command-tests CommandTest.cpp TensorFileTest.cpp LINK CorbelTensorFiles)
add_dependencies(command-tests corbel-example-run)
target_compile_definitions(command-tests PRIVATE
  EXAMPLE="$<TARGET_FILE:corbel-example-run>"
  EXAMPLE_SOURCE="${PROJECT_SOURCE_DIR}/tools/examples/run.c"
  QEMU="${QEMU_X86_64}"
  SHARED_LIBRARY="$<TARGET_FILE:CorbelShared>")

add_library(CorbelPlanTests OBJECT PlanTest.cpp)
target_link_libraries(CorbelPlanTests PUBLIC CorbelTestFixtures)
corbel_share_headers(CorbelTestFixtures CorbelPlanTests)

corbel_runtime_tests(opencl-tests OpenCLTest.cpp LINK CorbelPlanTests)
target_compile_definitions(opencl-tests PRIVATE
  OPENCL_KERNELS="${CMAKE_CURRENT_SOURCE_DIR}/Kernels.cl")

add_library(failing-opencl MODULE FailingOpenCL.cpp)
target_include_directories(failing-opencl SYSTEM PRIVATE ${OPENCL_HEADERS})

add_subdirectory(gpu)
add_subdirectory(npu)
