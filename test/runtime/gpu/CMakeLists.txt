# The drivers' declarations are compared with the vendors' headers, where those are installed.
find_path(CUDA_HEADERS cuda.h PATHS /usr/local/cuda/include)
find_path(HIP_HEADERS hip/hip_runtime_api.h PATHS /opt/rocm/include)

corbel_runtime_tests(gpu-host-tests
  CUDADeclarationsTest.cpp DiagnosisTest.cpp GraphCacheTest.cpp HIPDeclarationsTest.cpp)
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

corbel_runtime_tests(gpu-driver-tests
  ChoiceTest.cpp Emulation.cpp QueueTest.cpp Spy.cpp kernels.hsaco kernels.ptx LINK CorbelPlanTests)
add_dependencies(gpu-driver-tests emulator)
target_compile_definitions(gpu-driver-tests PRIVATE
  CUDA_KERNELS="${CMAKE_CURRENT_BINARY_DIR}/kernels.ptx"
  HIP_KERNELS="${CMAKE_CURRENT_BINARY_DIR}/kernels.hsaco"
  STAND_INS="${PROJECT_BINARY_DIR}/emulator")
