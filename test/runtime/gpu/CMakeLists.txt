# The drivers' declarations are compared with the vendors' headers, where those are installed.
find_path(CUDA_HEADERS cuda.h PATHS /usr/local/cuda/include)
find_path(HIP_HEADERS hip/hip_runtime_api.h PATHS /opt/rocm/include)

add_executable(gpu-host-tests
  CUDADeclarationsTest.cpp DiagnosisTest.cpp GraphCacheTest.cpp HIPDeclarationsTest.cpp)
add_dependencies(gpu-host-tests corbel)
target_compile_definitions(gpu-host-tests PRIVATE CORBEL_COMMAND="$<TARGET_FILE:corbel>")
target_link_libraries(gpu-host-tests PRIVATE CorbelTestFixtures nlohmann_json::nlohmann_json)
foreach(headers CUDA_HEADERS HIP_HEADERS)
  if(${headers})
    target_include_directories(gpu-host-tests SYSTEM PRIVATE ${${headers}})
  endif()
endforeach()

# The rest runs on the emulator, which needs LLVM.
if(NOT CORBEL_BUILD_COMPILER)
  return()
endif()

# Kernels.gpu becomes IR for the emulator, and that an image for the driver.
function(corbel_test_image image triple chip)
  set(clang ${LLVM_TOOLS_BINARY_DIR}/clang --target=${triple} ${chip} -nogpulib -O2)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/Kernels.gpu)
  add_custom_command(
    OUTPUT ${image} ${image}.bc
    COMMAND ${clang} -x c -ffreestanding -emit-llvm -c ${source} -o ${image}.bc
    COMMAND ${clang} ${ARGN} ${image}.bc -o ${image}
    DEPENDS ${source})
endfunction()
corbel_test_image(kernels.ptx nvptx64-nvidia-cuda -march=sm_75 -S)
corbel_test_image(kernels.hsaco amdgcn-amd-amdhsa "-mcpu=gfx1032;-mcode-object-version=5" -nostdlib)

add_executable(gpu-driver-tests
  ChoiceTest.cpp Emulation.cpp QueueTest.cpp Spy.cpp kernels.hsaco kernels.ptx)
add_dependencies(gpu-driver-tests corbel emulator)
target_compile_definitions(gpu-driver-tests PRIVATE
  CORBEL_COMMAND="$<TARGET_FILE:corbel>"
  CUDA_KERNELS="${CMAKE_CURRENT_BINARY_DIR}/kernels.ptx"
  HIP_KERNELS="${CMAKE_CURRENT_BINARY_DIR}/kernels.hsaco"
  STAND_INS="${PROJECT_BINARY_DIR}/emulator")
target_link_libraries(gpu-driver-tests PRIVATE CorbelPlanTests nlohmann_json::nlohmann_json)
